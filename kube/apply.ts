import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from './client.ts';
import { retryOnConflict } from './edit.ts';
import { ignoring } from './errors.ts';
import {
  describeObject,
  FIELD_MANAGER,
  hashOf,
  isDeleting,
  isRecord,
  isSubset,
  type KubeObject,
  type ManagedFieldsEntry,
} from './objects.ts';
import { Problem } from './problem.ts';

/** The digest of the manifest last applied. It shows that a field was dropped, which no comparison of values can. */
export const APPLIED_HASH_ANNOTATION = 'fleetwright.io/applied-hash';

export type Change = 'created' | 'configured' | 'unchanged';

export interface Applied<T> {
  change: Change;
  object: T;
}

export interface ApplyOptions<T> {
  /** The object as just read, or null if it is expected to be absent. Saves the first read. */
  live?: T | null;
  /** Called before an existing object is changed. Throw to leave it alone. */
  guard?: (live: T) => void;
  /** False fails with 409 rather than take a field from another manager. */
  force?: boolean;
  /** Reports what would happen, and the object that would result, without writing. */
  dryRun?: boolean;
  /** A field manager that is being replaced. Those of its fields that the manifest lacks are removed. */
  takeFrom?: string;
}

function withAppliedHash<T extends KubeObject>(manifest: T): T {
  const annotations = { ...manifest.metadata.annotations, [APPLIED_HASH_ANNOTATION]: hashOf(manifest) };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/**
 * An apply that names an outdated version creates a missing object, and fails with 409 on one that exists. Unlike a
 * create it needs no change of field ownership later, which for a CRD costs as much as the upgrade itself.
 */
export function createByApply(client: KubeClient, manifest: KubeObject): Promise<KubeObject> {
  const { metadata, ...fields } = withAppliedHash(manifest);
  return client.serverSideApply({ ...fields, metadata: { ...metadata, resourceVersion: '1' } });
}

/** Makes the fields of `manifest` hold, removes those dropped from it, and writes only if something differs. */
export async function apply<T extends KubeObject>(
  client: KubeClient,
  manifest: T,
  { live: expected, guard, force, dryRun, takeFrom }: ApplyOptions<T> = {},
): Promise<Applied<T>> {
  const wanted = withAppliedHash(manifest);
  const hash = wanted.metadata.annotations?.[APPLIED_HASH_ANNOTATION];

  return retryOnConflict(async (attempt) => {
    let live = attempt === 1 && expected !== undefined ? expected : await client.get(manifest);
    // A create, unlike an apply, cannot overwrite an object that someone made since the read.
    if (!live) return { change: 'created', object: await client.create(wanted, { dryRun }) };

    guard?.(live);
    refuseIfDeleting(live);
    if (differsImmutably(wanted, live)) {
      // The dry run's conflict comes after validation, so the old object goes only for a replacement that is accepted.
      await ignoring([409], client.create(wanted, { dryRun: true }));
      if (dryRun) return { change: 'configured', object: wanted };
      await client.delete(live, { unchanged: true });
      return { change: 'configured', object: await client.create(wanted) };
    }
    const at = ({ metadata: { uid, resourceVersion } }: T): T => ({
      ...wanted,
      metadata: { ...wanted.metadata, uid, resourceVersion },
    });
    const isTakeover = live.metadata.managedFields?.some((entry) => isEntryOf(takeFrom, entry));
    if (!isTakeover && live.metadata.annotations?.[APPLIED_HASH_ANNOTATION] === hash) {
      // The server normalises values and others can extend atomic ones, so when in doubt it is asked.
      const isSettled =
        (isSubset(wanted, live) && !hasOtherWriters(live)) ||
        hasSameContent(live, await client.serverSideApply(at(live), { dryRun: true }));
      if (isSettled) return { change: 'unchanged', object: live };
    }
    if (!dryRun) live = await claimFields(client, live, takeFrom);
    return { change: 'configured', object: await client.serverSideApply(at(live), { force, dryRun }) };
  });
}

export function refuseIfDeleting(live: KubeObject): void {
  if (!isDeleting(live)) return;
  const finalizers = live.metadata.finalizers?.join(', ');
  throw new Problem('Object is being deleted', `${describeObject(live)} must be gone before it is made again`, {
    blockedBy: describeObject(live),
    nextAction: finalizers ? `Wait for its finalizers: ${finalizers}.` : 'Wait for the deletion to finish.',
  });
}

/** A binding's role and a Secret's type can change only by replacing the object. */
function differsImmutably(wanted: KubeObject, live: KubeObject): boolean {
  if (wanted.apiVersion === 'v1' && wanted.kind === 'Secret') return !isSubset(wanted.type, live.type);
  return wanted.apiVersion === 'rbac.authorization.k8s.io/v1' && !isSubset(wanted.roleRef, live.roleRef);
}

const isEntryOf = (manager: string | undefined, entry: ManagedFieldsEntry): boolean =>
  entry.manager === manager && !entry.subresource;
const isOurs = (entry: ManagedFieldsEntry): boolean => isEntryOf(FIELD_MANAGER, entry);

function hasOtherWriters({ metadata }: KubeObject): boolean {
  return !metadata.managedFields?.every((entry) => entry.subresource === 'status' || isOurs(entry));
}

function hasSameContent(a: KubeObject, b: KubeObject): boolean {
  const content = ({
    metadata: { labels, annotations, ownerReferences, finalizers },
    ...fields
  }: KubeObject): object => ({
    ...fields,
    metadata: { labels, annotations, ownerReferences, finalizers },
  });
  return isDeepStrictEqual(content(a), content(b));
}

function mergeFieldSets(a: unknown, b: unknown): Record<string, unknown> {
  const merged = { ...(isRecord(a) && a) };
  for (const [key, fields] of Object.entries(isRecord(b) ? b : {})) merged[key] = mergeFieldSets(merged[key], fields);
  return merged;
}

/** An apply that omits a field removes it only from our Apply entry, not from a create's or a former manager's. */
async function claimFields<T extends KubeObject>(client: KubeClient, live: T, takeFrom?: string): Promise<T> {
  const entries = live.metadata.managedFields ?? [];
  const claimed = entries.filter((entry) => isOurs(entry) || isEntryOf(takeFrom, entry));
  if (claimed.every((entry) => isOurs(entry) && entry.operation === 'Apply')) return live;
  const fieldsV1 = claimed.reduce((fields, entry) => mergeFieldSets(fields, entry.fieldsV1), {});
  const managedFields = [
    ...entries.filter((entry) => !claimed.includes(entry)),
    { ...claimed[0], manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 },
  ];
  return client.patch(live, { metadata: { managedFields } });
}
