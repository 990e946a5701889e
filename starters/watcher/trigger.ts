import type { ListOptions } from '../../kube/client.ts';
import type { Kind, TypeName } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';

/** In place of keys: every workflow of the family. */
export const EVERY_WORKFLOW = 'every workflow';

/** A watched collection, and what its objects mean to one family's workflows. */
export interface Trigger<T extends KubeObject = KubeObject> extends ListOptions {
  kind: Kind<T> | TypeName;
  /** Keys of workflows that exist because of this object. They are started if need be. */
  owns?(object: T): string[];
  /** Keys of workflows that this object is an input of. They are woken only if they exist. */
  concerns?(object: T): string[] | typeof EVERY_WORKFLOW;
  /** The part of the object that matters. A change that leaves it equal wakes nobody. By default everything matters. */
  inputs?(object: T): unknown;
  /** Sees every change first, to keep an index. After a deletion the object may hold only its name. */
  observe?(object: T, isDeleted: boolean): void;
  /** Keeps the inputs of objects that concern nobody yet, so that a workflow which comes later is not woken by each. */
  tracksAll?: boolean;
  /** For large objects, whose list would hold up a start. All but `inputs` must then make do with metadata. */
  listsMetadataOnly?: boolean;
  /** For a `concerns` that looks up the object's users: those that it named at an earlier change are not woken. */
  forgetsFormerUsers?: boolean;
  /** For objects that one workflow of the family writes and another reads. */
  wakesOnOwnWrites?: boolean;
}

/** For families whose inputs are not all known in advance. */
export interface WatchControl {
  /** Starts watching; the trigger lasts until `signal` aborts or the watcher loses the lead. */
  add(trigger: Trigger, signal?: AbortSignal): void;
  /** Aborts when the watcher loses the lead. For inputs that cannot be watched, and have to be polled. */
  signal: AbortSignal;
  /** Wakes a workflow if it exists. */
  wake(key: string): void;
}

/** Infers the object type from the kind. */
export function trigger<T extends KubeObject>(definition: Trigger<T> & { kind: Kind<T> }): Trigger {
  return definition;
}
