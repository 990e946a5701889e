import { APPLIED_HASH_ANNOTATION } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { describeObject, FIELD_MANAGER, isDeleting, MANAGED_BY_LABEL, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { GO_OPERATOR, HUB_CLUSTER_NAME, SHARED_WITH_ANNOTATION } from './names.ts';

/** The Go operator's label, which stays so that either program recognises the other's objects. */
export const OWNED_SELECTOR = `owner=${GO_OPERATOR}`;
export const OWNED_LABELS = { owner: GO_OPERATOR, [MANAGED_BY_LABEL]: FIELD_MANAGER };

/** The UID of the object's companion. A restore gives that a new UID, and so shows. */
export const PLACED_WITH_ANNOTATION = 'fleetwright.io/placed-with';

/** Written by Fleetwright. */
export function isOurs({ metadata: { labels, annotations } }: KubeObject): boolean {
  return labels?.[MANAGED_BY_LABEL] === FIELD_MANAGER || annotations?.[APPLIED_HASH_ANNOTATION] !== undefined;
}

/** Written by Fleetwright or by the Go operator. */
export function isOwned(object: KubeObject): boolean {
  return object.metadata.labels?.owner === GO_OPERATOR || isOurs(object);
}

/** The Go operator labels only the hub's registration, which vouches for the rest until Fleetwright has adopted it. */
export function vouches(settingsBinding: KubeObject | undefined): boolean {
  return settingsBinding !== undefined && isOwned(settingsBinding) && !isOurs(settingsBinding);
}

export function owned<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...OWNED_LABELS } } };
}

export function refuseUnlessOwned(live: KubeObject): void {
  if (isOwned(live)) return;
  throw new Problem(
    'Object belongs to someone else',
    `${describeObject(live)} exists without label ${OWNED_SELECTOR}`,
    {
      blockedBy: describeObject(live),
      nextAction: 'Delete it, or give it that label to let Fleetwright take it over.',
    },
  );
}

export function isHubItself(cluster: ManagedCluster): boolean {
  return cluster.metadata.name === HUB_CLUSTER_NAME || isLocalCluster(cluster);
}

/** An agent can edit the references in its own cluster's objects, so the consent has to be on what they refer to. */
export async function refuseUnlessShared(hub: KubeClient, cluster: string, reference: KubeObject): Promise<void> {
  if (reference.metadata.namespace === cluster) return;
  const sharedWith = (await hub.get(reference))?.metadata.annotations?.[SHARED_WITH_ANNOTATION] ?? '';
  if (sharedWith.split(',').some((name) => [cluster, '*'].includes(name.trim()))) return;
  const blockedBy = describeObject(reference);
  throw new Problem('Reference not shared', `${blockedBy} does not exist, or is not shared with ${cluster}`, {
    blockedBy,
    nextAction: `If ${cluster} may read it, add that name to its annotation ${SHARED_WITH_ANNOTATION}, or keep a copy in namespace ${cluster}.`,
  });
}

/** If some of `objects` came from a backup a short while ago: until when the rest of that backup is waited for. */
export function restoreEndsAt(
  objects: (KubeObject | undefined)[],
  companion: KubeObject | undefined,
  graceMs: number,
): number | undefined {
  const ends = objects.flatMap((object) => {
    const placedWith = object?.metadata.annotations?.[PLACED_WITH_ANNOTATION];
    const isRestored = object && !isDeleting(object) && placedWith && placedWith !== companion?.metadata.uid;
    return isRestored ? [Date.parse(object.metadata.creationTimestamp ?? '') + graceMs] : [];
  });
  const last = Math.max(...ends);
  return last > Date.now() ? last : undefined;
}

export async function deleteAll(hub: KubeClient, objects: (KubeObject | undefined)[]): Promise<void> {
  await Promise.all(objects.flatMap((object) => (object && !isDeleting(object) ? [hub.delete(object)] : [])));
}
