import { harvest, INVENTORY_GROUP, readInventory, type Listed } from '../../../activities/deployables/inventory.ts';
import { Subscription } from '../../../activities/deployables/kinds.ts';
import { hostingKeyOf, idOf, SYNCED_LABEL } from '../../../activities/deployables/names.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { STATE_GROUP_LABEL, stateKeyOf } from '../../../activities/shared/state-store.ts';
import { Secret } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { trigger, type Trigger, type WatchControl } from '../trigger.ts';

const RETRY_MS = 5000;
/** By then a new watch has its first list. */
const WATCH_START_MS = 1000;

const keysIn = (secret: KubeObject): string[] => stateKeyOf(secret)?.split('/').slice(1, 2) ?? [];

/** A record keeps its workflow running even if the Deployable has vanished, and brings approvals to it. */
export function recordTrigger({ namespace }: Dependencies, group: string): Trigger {
  const labelSelector = `${STATE_GROUP_LABEL}=${group}`;
  return trigger({ kind: Secret, namespace, labelSelector, metadataOnly: true, owns: keysIn });
}

function persistently(signal: AbortSignal, task: () => Promise<unknown>): void {
  if (!signal.aborted) task().catch(() => setTimeout(persistently, RETRY_MS, signal, task).unref());
}

/** Ours are found by their label anywhere; somebody else's only by watching its whole namespace. */
function collectionOf({ apiVersion, kind, metadata, foreign }: Listed): string {
  return JSON.stringify([apiVersion, kind, foreign ? (metadata.namespace ?? '') : null]);
}

/** Watches each kind for as long as some inventory lists an object of it. */
class DriftWatches {
  private readonly inventories = new Map<string, Listed[]>();
  private readonly watches = new Map<string, { stop: AbortController; keys: Set<string> }>();
  /** The Deployables that are waiting for, or merging into, each object of somebody else's. */
  private readonly foreign = new Map<string, string[]>();

  constructor(private readonly control: WatchControl) {}

  update(key: string, inventory: Listed[]): void {
    const before = this.inventories.get(key) ?? [];
    if (inventory.length > 0) this.inventories.set(key, inventory);
    else this.inventories.delete(key);

    for (const entry of before) {
      this.watches.get(collectionOf(entry))?.keys.delete(key);
      const others = this.foreign.get(idOf(entry))?.filter((other) => other !== key) ?? [];
      if (others.length > 0) this.foreign.set(idOf(entry), others);
      else this.foreign.delete(idOf(entry));
    }
    for (const entry of inventory) {
      if (!this.watches.has(collectionOf(entry))) this.open(entry, key);
      this.watches.get(collectionOf(entry))?.keys.add(key);
      if (entry.foreign) this.foreign.set(idOf(entry), [...(this.foreign.get(idOf(entry)) ?? []), key]);
    }
    for (const [collection, { stop, keys }] of this.watches)
      if (keys.size === 0 && this.watches.delete(collection)) stop.abort();
  }

  private open(entry: Listed, key: string): void {
    const { apiVersion, kind, metadata, foreign } = entry;
    const stop = new AbortController();
    this.watches.set(collectionOf(entry), { stop, keys: new Set() });
    const scope: Partial<Trigger> = foreign
      ? { namespace: metadata.namespace, concerns: (object) => this.foreign.get(idOf(object)) ?? [] }
      : { labelSelector: SYNCED_LABEL, concerns: (object) => [hostingKeyOf(object) ?? ''] };
    // The Deployables that a Subscription hosts write its status.
    const wakesOnOwnWrites = kind === Subscription.kind && apiVersion === Subscription.apiVersion;
    this.control.add({ kind: { apiVersion, kind }, metadataOnly: true, wakesOnOwnWrites, ...scope }, stop.signal);
    // An object deleted before the first list causes no event.
    setTimeout(() => this.control.wake(key), WATCH_START_MS).unref();
  }
}

/** Follows the inventories, so that drift in any object on the hub wakes its Deployable. */
export function hubObjectTrigger(dependencies: Dependencies, control: WatchControl): Trigger {
  const watches = new DriftWatches(control);
  const keys = new Map<string, string>();
  const reads = new Map<string, symbol>();
  persistently(control.signal, async () => {
    for (const key of await harvest(dependencies)) control.wake(key);
  });
  return {
    ...recordTrigger(dependencies, INVENTORY_GROUP),
    observe(secret, isDeleted) {
      const key = keysIn(secret)[0] ?? keys.get(secret.metadata.name);
      if (!key) return;
      if (isDeleted) keys.delete(secret.metadata.name);
      else keys.set(secret.metadata.name, key);
      const read = Symbol();
      reads.set(key, read);
      persistently(control.signal, async () => {
        const inventory = isDeleted ? [] : await readInventory(dependencies.store, key);
        if (reads.get(key) === read && reads.delete(key)) watches.update(key, inventory);
      });
    },
  };
}
