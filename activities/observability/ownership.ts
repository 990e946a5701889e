import { APPLIED_HASH_ANNOTATION } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { describeObject, FIELD_MANAGER, isDeleting, MANAGED_BY_LABEL, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import { GO_OPERATOR, HUB_CLUSTER_NAME, HUB_NAMESPACE } from './names.ts';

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

/** An agent can edit the references in its own cluster's objects, and must not get at another's credentials that way. */
export async function refuseOtherClustersObject(
  hub: KubeClient,
  cluster: string,
  reference: KubeObject,
): Promise<void> {
  const { namespace = HUB_NAMESPACE } = reference.metadata;
  if (namespace === cluster || namespace === HUB_NAMESPACE || !(await hub.get(ManagedCluster.named(namespace)))) return;
  throw new Problem(
    'Reference to another cluster',
    `${describeObject(reference)} is in the namespace of another cluster`,
    {
      blockedBy: describeObject(reference),
      nextAction: `Keep it in ${cluster}, or in a namespace that is no cluster's, and refer to it there.`,
    },
  );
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
