import { APPLIED_HASH_ANNOTATION, refuseIfDeleting, type Applied, type ApplyOptions } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { conditionOf, isCurrentlyTrue } from '../../kube/conditions.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { groupOf, type Resource } from '../../kube/kinds.ts';
import {
  describeObject,
  hashOf,
  isSubset,
  type KubeObject,
  type ManagedFieldsEntry,
  type StringMap,
} from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { ManifestStatus, ManifestWork, ResourceIdentifier } from './ocm.ts';

/** OCM's webhook refuses a work whose manifests total more. */
export const MAX_WORK_BYTES = 500 * 1024;

export const sizeOf = (manifest: KubeObject): number => Buffer.byteLength(JSON.stringify(manifest));

export function identifierOf(resource: Resource, { metadata: { name, namespace } }: KubeObject): ResourceIdentifier {
  return { group: groupOf(resource), resource: resource.plural, name, ...(namespace && { namespace }) };
}

export function checkWorkSize(work: ManifestWork): void {
  const manifests = (work.spec?.workload?.manifests ?? []).map((manifest) => ({ manifest, size: sizeOf(manifest) }));
  const total = manifests.reduce((sum, { size }) => sum + size, 0);
  if (total <= MAX_WORK_BYTES) return;
  const largest = manifests.reduce((a, b) => (b.size > a.size ? b : a));
  const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;
  throw new Problem(
    'ManifestWork too large',
    `${describeObject(work)} would hold ${kib(total)}, over the limit of ${kib(MAX_WORK_BYTES)}; ` +
      `its largest object is ${describeObject(largest.manifest)} at ${kib(largest.size)}`,
    { blockedBy: describeObject(work), nextAction: 'Make that object smaller.' },
  );
}

function hasSameSpec(wanted: ManifestWork, live: ManifestWork): boolean {
  // The server adds defaults to the options, but leaves manifests as they are; so there an added field is drift too.
  const extraOptions = Object.keys(live.spec ?? {}).some((option) => wanted.spec?.[option as 'workload'] === undefined);
  return !extraOptions && isSubset(wanted.spec, live.spec) && isSubset(live.spec?.workload, wanted.spec?.workload);
}

export interface WorkOptions extends Omit<ApplyOptions<ManifestWork>, 'force'> {
  /** Labels and annotations of ours to remove if `work` no longer has them. */
  optionalKeys?: string[];
  /** Ends field tracking, about a fifth of the server's work on the object, unless someone's apply needs it. */
  dropsFieldOwners?: boolean;
}

/** The one way a ManifestWork is written: the spec is ours, others' metadata stays, and only a difference is sent. */
export async function putWork(
  hub: KubeClient,
  work: ManifestWork,
  { live: expected, guard, dryRun, optionalKeys = [], dropsFieldOwners }: WorkOptions = {},
): Promise<Applied<ManifestWork>> {
  checkWorkSize(work);
  const annotations = { ...work.metadata.annotations, [APPLIED_HASH_ANNOTATION]: hashOf(work.spec) };
  const { labels, ownerReferences } = work.metadata;
  const merged = (current: StringMap = {}, ours: StringMap = {}): StringMap => ({
    ...Object.fromEntries(Object.entries(current).filter(([key]) => !optionalKeys.includes(key))),
    ...ours,
  });

  return retryOnConflict(async (attempt) => {
    const live = attempt === 1 && expected !== undefined ? expected : await hub.get(work);
    if (!live) {
      return {
        change: 'created',
        object: await hub.create({ ...work, metadata: { ...work.metadata, annotations } }, { dryRun }),
      };
    }
    guard?.(live);
    refuseIfDeleting(live);
    const metadata = {
      ...live.metadata,
      labels: merged(live.metadata.labels, labels),
      annotations: merged(live.metadata.annotations, annotations),
      ...(ownerReferences && { ownerReferences }),
    };
    if (isSubset(metadata, live.metadata) && isSubset(live.metadata, metadata) && hasSameSpec(work, live)) {
      return { change: 'unchanged', object: live };
    }
    // Without managedFields the server keeps the ones it has, and has less to parse. One empty entry clears them.
    const clears = dropsFieldOwners && live.metadata.managedFields?.every(({ operation }) => operation !== 'Apply');
    const replacement = {
      ...work,
      metadata: { ...metadata, managedFields: clears ? [{} as ManagedFieldsEntry] : undefined },
    };
    return { change: 'configured', object: await hub.replace(replacement, { dryRun }) };
  });
}

/** Whether the agent has applied the work's current spec. `Available` alone does not say so. */
export function isApplied(work: ManifestWork | undefined): boolean {
  return isCurrentlyTrue(work, 'Applied');
}

/** The agent's own words for why it could not apply the current spec, if it tried and failed. */
export function applyFailureOf(work: ManifestWork): string | undefined {
  const applied = conditionOf(work, 'Applied');
  if (applied?.status !== 'False' || applied.observedGeneration !== work.metadata.generation) return undefined;
  const failures = (work.status?.resourceStatus?.manifests ?? []).flatMap(({ resourceMeta, conditions = [] }) =>
    conditions
      .filter(({ type, status }) => type === 'Applied' && status === 'False')
      .map(({ message = 'not applied' }) =>
        // The agent passes on validation errors, which quote values.
        resourceMeta.kind === 'Secret' && !/forbidden/i.test(message)
          ? `Secret ${resourceMeta.name}: refused (see the work's status)`
          : `${resourceMeta.kind ?? resourceMeta.resource} ${resourceMeta.name}: ${message}`,
      ),
  );
  return (failures.join('; ') || (applied.message ?? 'not applied')).slice(0, 1000);
}

/** The work's objects that the agent has applied but no longer finds. */
export function missingObjectsOf(work: ManifestWork | undefined): string[] {
  return (work?.status?.resourceStatus?.manifests ?? [])
    .filter(({ conditions }) => conditions?.some(({ type, status }) => type === 'Available' && status === 'False'))
    .map(({ resourceMeta }) => `${resourceMeta.kind ?? resourceMeta.resource} ${resourceMeta.name}`);
}

export function manifestStatusOf(work: ManifestWork, wanted: ResourceIdentifier): ManifestStatus | undefined {
  const fields = ['group', 'resource', 'namespace', 'name'] as const;
  return work.status?.resourceStatus?.manifests?.find(({ resourceMeta }) =>
    fields.every((field) => (resourceMeta[field] ?? '') === (wanted[field] ?? '')),
  );
}

export type Feedback = Partial<Record<string, string | number | boolean>>;

/**
 * The agent's feedback on one object, or undefined until it has applied the current spec. Even then the values can be
 * older than that apply, so where it matters the rules must also report a revision or generation to compare.
 */
export function feedbackOf(work: ManifestWork | undefined, object: ResourceIdentifier): Feedback | undefined {
  if (!work || !isApplied(work)) return undefined;
  const values = manifestStatusOf(work, object)?.statusFeedback?.values ?? [];
  return Object.fromEntries(
    values.map(({ name, fieldValue: value }) => [
      name,
      value.string ?? value.integer ?? value.boolean ?? value.jsonRaw,
    ]),
  );
}
