import { APPLIED_HASH_ANNOTATION, apply } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { editMetadata } from '../../kube/edit.ts';
import { Deployment } from '../../kube/kinds.ts';
import {
  describeObject,
  FIELD_MANAGER,
  hashOf,
  isRecord,
  isSubset,
  type KubeObject,
  type ManagedFieldsEntry,
} from '../../kube/objects.ts';
import type { ManifestWork } from '../shared/ocm.ts';
import type { ObservabilityContext } from './context.ts';
import { GO_OPERATOR } from './names.ts';
import { hasOperatorPause } from './settings.ts';

/** On a ManagedClusterAddOn: the field manager whose version Fleetwright last replaced. It does so only once. */
export const TAKEN_FROM_ANNOTATION = 'fleetwright.io/taken-from';

/** A program that has put its own content in one of the add-on's objects. */
export interface Writer {
  manager: string;
  object: string;
}

export interface Rival extends Writer {
  /** The Go operator's Deployment, if that is running. Otherwise the writer is known from having come back. */
  operator?: string;
  /** The namespace of the ManagedClusterAddOn. */
  namespace: string;
}

function latestWriter(object: KubeObject, counts: (entry: ManagedFieldsEntry) => boolean): Writer | undefined {
  const manager = (object.metadata.managedFields ?? [])
    .filter((entry) => !entry.subresource && entry.manager !== FIELD_MANAGER && counts(entry))
    .sort((a, b) => Date.parse(b.time ?? '') - Date.parse(a.time ?? ''))[0]?.manager;
  // An edit with kubectl is a person's, and is repaired like any other drift.
  return manager && !manager.startsWith('kubectl') ? { manager, object: describeObject(object) } : undefined;
}

function ownsManifests({ fieldsV1 }: ManagedFieldsEntry): boolean {
  const fields = ['f:spec', 'f:workload', 'f:manifests'];
  return isRecord(fields.reduce<unknown>((parent, field) => isRecord(parent) && parent[field], fieldsV1));
}

export function writerOfWork(work: ManifestWork | undefined): Writer | undefined {
  const writer = work && latestWriter(work, ownsManifests);
  // A restore is another manager's write too, but of our own content.
  return writer && work.metadata.annotations?.[APPLIED_HASH_ANNOTATION] !== hashOf(work.spec) ? writer : undefined;
}

/** Other managers keep a share in an applied object's fields, so only content that differs from ours counts. */
export async function writerOfApplied(
  hub: KubeClient,
  wanted: KubeObject,
  live?: KubeObject,
): Promise<Writer | undefined> {
  const writer = live && latestWriter(live, () => true);
  if (!writer) return undefined;
  const applied = live.metadata.annotations?.[APPLIED_HASH_ANNOTATION];
  if (applied === undefined) return writer;
  if (applied !== hashOf(wanted)) return undefined;
  return (await apply(hub, wanted, { live, dryRun: true })).change === 'unchanged' ? undefined : writer;
}

export function isScaledUp(deployment: KubeObject | undefined): boolean {
  return deployment !== undefined && !isSubset({ replicas: 0 }, deployment.spec);
}

/** The Go operator's Deployment, if that is running and not paused. */
export async function activeOperator({ hub, config, settings }: ObservabilityContext): Promise<string | undefined> {
  const operator = await hub.get(Deployment.named(GO_OPERATOR, config.operatorNamespace));
  return operator && isScaledUp(operator) && !hasOperatorPause(await settings()) ? describeObject(operator) : undefined;
}

/** Whether `writer` would only write again if its content were replaced. */
export async function asRival(
  context: ObservabilityContext,
  writer: Writer | undefined,
  namespace: string,
  addOn: KubeObject | undefined,
): Promise<Rival | undefined> {
  if (!writer) return undefined;
  const operator = await activeOperator(context);
  if (operator) return { ...writer, namespace, operator };
  return addOn?.metadata.annotations?.[TAKEN_FROM_ANNOTATION] === writer.manager ? { ...writer, namespace } : undefined;
}

/** Called after the write, so that an interrupted takeover is never mistaken for the writer's return. */
export async function noteTakeover(hub: KubeClient, addOn: KubeObject, writer: Writer | undefined): Promise<void> {
  if (writer) await editMetadata(hub, addOn, { annotations: { [TAKEN_FROM_ANNOTATION]: writer.manager } });
}
