import { conditionOf, isTrue } from '../../kube/conditions.ts';
import { edit, metadataPatch } from '../../kube/edit.ts';
import { isDeleting, timestamp } from '../../kube/objects.ts';
import type { StateStore } from '../shared/state-store.ts';
import { AVAILABLE, JOINED, type ManagedCluster } from '../shared/ocm.ts';
import { DETACH_ANNOTATION, detachOf } from '../shared/requests.ts';
import type { ImportContext } from './context.ts';
import { withDetachTaint } from './detach-taint.ts';
import { CLEANUP_FINALIZER, WORKS_FINALIZER } from './names.ts';
import { installationOf, INSTALLED_ANNOTATION, setImportCondition } from './progress.ts';

/** Why a detach does not wait for the cluster's agent. */
export type ForceReason = 'requested' | 'offline' | 'notAccepted';

export interface DetachPlan {
  uid: string;
  /** False where the hub's own import controller removes the klusterlet and the hub objects. */
  ownsTeardown: boolean;
  postponeUntil: number;
  force?: ForceReason;
  requestedBy?: string;
}

export function forceReasonOf(cluster: ManagedCluster): ForceReason | undefined {
  if (detachOf(cluster.metadata.annotations)?.force) return 'requested';
  if (cluster.spec?.hubAcceptsClient !== true) return 'notAccepted';
  return (conditionOf(cluster, AVAILABLE)?.status ?? 'True') === 'True' ? undefined : 'offline';
}

export const leftBehindKey = (uid: string): string => `detach/${uid}`;

/** Notes what a detach is about to abandon, before it does so: afterwards nothing else would tell. */
export async function noteLeftBehind(store: StateStore, uid: string, items: string[]): Promise<void> {
  if (items.length > 0)
    await store.update<string[]>(leftBehindKey(uid), (noted = []) => [...new Set([...noted, ...items])]);
}

/** Fixes the start of the detach and announces it. Undefined for a deleted cluster that was never ours to clean up. */
export async function beginDetach(context: ImportContext, found: ManagedCluster): Promise<DetachPlan | undefined> {
  const { hub, store, config } = context;
  const ownsTeardown = await context.generatesManifests();
  const { uid = '', finalizers = [] } = found.metadata;
  if (isDeleting(found) && !(ownsTeardown && finalizers.includes(CLEANUP_FINALIZER))) return undefined;

  if (installationOf(found) && !isTrue(found, JOINED)) {
    await noteLeftBehind(store, uid, ['The klusterlet, which was applied to the cluster but never joined']);
  }
  if (ownsTeardown && isTrue(found, JOINED) && !finalizers.includes(WORKS_FINALIZER)) {
    await noteLeftBehind(store, uid, ['The agent, which was installed by other means']);
  }
  const cluster =
    (await edit(hub, found, (current) => {
      const request = detachOf(current.metadata.annotations);
      if (isDeleting(current) || !request) return undefined;
      const metadata = metadataPatch(current, {
        annotations: {
          ...(!request.at && { [DETACH_ANNOTATION]: JSON.stringify({ ...request, at: timestamp() }) }),
          [INSTALLED_ANNOTATION]: null,
        },
        addFinalizers: ownsTeardown ? [CLEANUP_FINALIZER] : [],
      });
      const taint = withDetachTaint(current, true);
      return (metadata ?? taint) && { ...metadata, ...taint };
    })) ?? found;

  const force = forceReasonOf(cluster);
  // A hub's own import controller would set the condition straight back for as long as the cluster is not deleted.
  if (ownsTeardown) {
    const message = `The managed cluster is being detached ${force ? 'by force' : 'now'}`;
    await setImportCondition(hub, cluster, force ? 'ForceDetaching' : 'Detaching', message);
  }

  const request = detachOf(cluster.metadata.annotations);
  const starts = [request?.at, cluster.metadata.deletionTimestamp].flatMap((time) => (time ? [Date.parse(time)] : []));
  const postponeUntil = Math.min(...starts, Date.now()) + config.postponeDelete;
  return { uid, ownsTeardown, postponeUntil, force, requestedBy: request?.by };
}
