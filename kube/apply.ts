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
}

/** Makes the fields of `manifest` hold, removes those dropped from it, and writes only if something differs. */
export async function apply<T extends KubeObject>(
  client: KubeClient,
  manifest: T,
  { live: expected, guard, force, dryRun }: ApplyOptions<T> = {},
): Promise<Applied<T>> {
  const annotations = { ...manifest.metadata.annotations, [APPLIED_HASH_ANNOTATION]: hashOf(manifest) };
  const wanted = { ...manifest, metadata: { ...manifest.metadata, annotations } };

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
    if (live.metadata.annotations?.[APPLIED_HASH_ANNOTATION] === annotations[APPLIED_HASH_ANNOTATION]) {
      // The server normalises values and others can extend atomic ones, so when in doubt it is asked.
      const isSettled =
        (isSubset(wanted, live) && !hasOtherWriters(live)) ||
        hasSameContent(live, await client.serverSideApply(at(live), { dryRun: true }));
      if (isSettled) return { change: 'unchanged', object: live };
    }
    if (!dryRun) live = await claimCreatedFields(client, live);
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

const isOurs = (entry: ManagedFieldsEntry): boolean => entry.manager === FIELD_MANAGER && !entry.subresource;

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

/** Fields set by a create belong to an Update entry, where an apply that omits them would not remove them. */
async function claimCreatedFields<T extends KubeObject>(client: KubeClient, live: T): Promise<T> {
  const entries = live.metadata.managedFields ?? [];
  const ours = entries.filter(isOurs);
  if (!ours.some((entry) => entry.operation === 'Update')) return live;
  const fieldsV1 = ours.reduce((fields, entry) => mergeFieldSets(fields, entry.fieldsV1), {});
  const managedFields = [...entries.filter((entry) => !isOurs(entry)), { ...ours[0], operation: 'Apply', fieldsV1 }];
  return client.patch(live, { metadata: { managedFields } });
}
