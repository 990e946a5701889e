import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../kube/client.ts';
import { isTrue } from '../../kube/conditions.ts';
import { edit, editMetadata, type MergePatch } from '../../kube/edit.ts';
import { Lease } from '../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../kube/objects.ts';
import {
  AVAILABLE,
  CLEANUP_PRIORITY_ANNOTATION,
  KEEP_ON_DETACH_LABEL,
  ManagedClusterAddOn,
  ManifestWork,
  POSTPONE_DELETE_ANNOTATION,
  WORK_FINALIZER,
  type ManagedCluster,
  type ManifestConfig,
  type ManifestStatus,
} from '../shared/ocm.ts';
import { detachOf } from '../shared/requests.ts';
import { applyFailureOf, isApplied } from '../shared/works.ts';
import { blockerOf, type Blocker } from './blockers.ts';
import { crdWorkOf, KLUSTERLET_WORKS_LABEL, klusterletWorkOf } from './names.ts';

const MISSED_LEASES = 2;
const ORPHANING_GRACE_MS = 5000;

export function isKlusterletWork({ metadata: { name, namespace = '', labels } }: KubeObject): boolean {
  const names = [klusterletWorkOf(namespace), crdWorkOf(namespace)].map((work) => work.metadata.name);
  return labels?.[KLUSTERLET_WORKS_LABEL] === 'true' || names.includes(name);
}

/** These are removed by their add-on's controller, which may first have to run a hook through them. */
function isAddOnWork({ metadata: { name, namespace = '', labels } }: KubeObject): boolean {
  return (
    labels?.['open-cluster-management.io/addon-name'] !== undefined ||
    name.startsWith(`${namespace}-klusterlet-addon`) ||
    /^addon-.+-(deploy|pre-delete)$/.test(name)
  );
}

function priorityOf({ metadata }: KubeObject): number {
  const text = metadata.annotations?.[CLEANUP_PRIORITY_ANNOTATION] ?? '';
  return /^\d+$/.test(text) && Number(text) <= 100 ? Number(text) : 0;
}

const isServerSide = ({ updateStrategy }: ManifestConfig): boolean => updateStrategy?.type === 'ServerSideApply';

function orphans({ spec }: ManifestWork): boolean {
  return spec?.deleteOption?.propagationPolicy === 'Orphan' && !spec.manifestConfigs?.some(isServerSide);
}

/** The agent lets go of an object only in an apply that succeeds, and a create-only one cannot conflict. */
function orphaning({ spec }: ManifestWork): MergePatch {
  const manifestConfigs = spec?.manifestConfigs?.map((config) =>
    isServerSide(config) ? { ...config, updateStrategy: { type: 'CreateOnly' } } : config,
  );
  return { spec: { deleteOption: { propagationPolicy: 'Orphan', selectivelyOrphans: null }, manifestConfigs } };
}

/** A manifest that can never be applied must not hold the detach: an object that does not exist has nothing to lose. */
function hasLetGo(work: ManifestWork): boolean {
  const manifests = work.status?.resourceStatus?.manifests ?? [];
  const isSettled = ({ conditions = [] }: ManifestStatus): boolean =>
    conditions.some(({ type, status }) =>
      type === 'Applied' ? status === 'True' : type === 'Available' && status !== 'True',
    );
  return isApplied(work) || (applyFailureOf(work) !== undefined && manifests.length > 0 && manifests.every(isSettled));
}

export interface RemovalPlan {
  orphan: ManifestWork[];
  remove: ManifestWork[];
  /** What to wait for once nothing more can be done. */
  blocker?: Blocker;
}

/** The next move for a cluster's works other than the klusterlet's: one priority at a time, lowest first. */
export function planWorkRemoval(
  works: ManifestWork[],
  { windowIsOver, purge }: { windowIsOver: boolean; purge: boolean },
): RemovalPlan {
  const remaining = works.filter((work) => !isKlusterletWork(work));
  const removable = remaining.filter((work) => !isAddOnWork(work));
  const lowest = Math.min(...removable.map(priorityOf));
  const group = removable.filter((work) => priorityOf(work) === lowest);

  const isPostponed = (work: ManifestWork): boolean =>
    !windowIsOver && work.metadata.annotations?.[POSTPONE_DELETE_ANNOTATION] !== undefined;
  const isKept = (work: ManifestWork): boolean => !purge && work.metadata.labels?.[KEEP_ON_DETACH_LABEL] !== undefined;
  // Orphaning takes effect when the agent applies it. A work that no agent has taken up has nothing to lose.
  const isSafe = (work: ManifestWork): boolean =>
    !isKept(work) || (orphans(work) && (hasLetGo(work) || !work.metadata.finalizers?.includes(WORK_FINALIZER)));

  const live = group.filter((work) => !isDeleting(work));
  const due = live.filter((work) => !isPostponed(work));
  return {
    orphan: removable.filter((work) => !isDeleting(work) && isKept(work) && !orphans(work)),
    remove: due.filter(isSafe),
    blocker:
      blockerOf('finalizers', group.filter(isDeleting)) ??
      blockerOf('orphaning', due) ??
      blockerOf('postponed', live) ??
      blockerOf('addOnWork', remaining),
  };
}

/** A wait on the agent is put down to the cluster once its lease is stale, which is sooner than OCM marks it offline. */
async function withAgentState(
  hub: KubeClient,
  cluster: ManagedCluster,
  blocker: Blocker | undefined,
): Promise<Blocker | undefined> {
  if (!blocker?.finalizers.includes(WORK_FINALIZER) || blocker.reason === 'postponed') return blocker;
  const renewedAt = (await hub.get(Lease.named('managed-cluster-lease', cluster.metadata.name)))?.spec?.renewTime;
  const isStale = Date.now() - Date.parse(renewedAt ?? '') > agentSilenceMs(cluster);
  return isStale ? { ...blocker, reason: 'unreachable' } : blocker;
}

export function agentSilenceMs(cluster: ManagedCluster): number {
  return MISSED_LEASES * (cluster.spec?.leaseDurationSeconds || 60) * 1000;
}

/** Removes add-ons and then works, as far as is possible now, and returns what it has to wait for. */
export async function removeWorkloads(
  hub: KubeClient,
  cluster: ManagedCluster,
  windowIsOver: boolean,
): Promise<Blocker | undefined> {
  const namespace = cluster.metadata.name;
  const listAddOns = (): Promise<KubeObject[]> => hub.list(ManagedClusterAddOn, { namespace, metadataOnly: true });
  let addOns = await listAddOns();
  if (!addOns.every(isDeleting)) {
    await Promise.all(addOns.map((addOn) => hub.delete(addOn)));
    addOns = await listAddOns();
  }
  if (addOns.length > 0) return blockerOf('finalizers', addOns);

  const purge = detachOf(cluster.metadata.annotations)?.purge ?? false;
  const handled = new Set<string>();
  for (;;) {
    const { orphan, remove, blocker } = planWorkRemoval(await hub.list(ManifestWork, { namespace }), {
      windowIsOver,
      purge,
    });
    // A controller that keeps putting its work back must not hold this step; its next change wakes the workflow.
    const moves = [
      ...orphan.map((work) => `orphan ${work.metadata.name}`),
      ...remove.map((work) => `remove ${work.metadata.name}`),
    ];
    if (moves.every((move) => handled.has(move))) return withAgentState(hub, cluster, blocker);
    for (const move of moves) handled.add(move);
    await Promise.all([...orphan.map((work) => edit(hub, work, orphaning)), ...remove.map((work) => hub.delete(work))]);
  }
}

/**
 * Before a forced detach of a cluster that still answers. Its agent will see the works vanish and in time evict their
 * objects, so those that are to be kept are orphaned first, if it confirms that within a few seconds.
 */
export async function orphanKeptWorks(hub: KubeClient, cluster: ManagedCluster): Promise<void> {
  if (!isTrue(cluster, AVAILABLE) || !cluster.spec?.hubAcceptsClient || detachOf(cluster.metadata.annotations)?.purge)
    return;
  for (const deadline = Date.now() + ORPHANING_GRACE_MS; Date.now() < deadline;) {
    const kept = await hub.list(ManifestWork, {
      namespace: cluster.metadata.name,
      labelSelector: KEEP_ON_DETACH_LABEL,
    });
    if (kept.every((work) => orphans(work) && hasLetGo(work))) return;
    await Promise.all(
      kept.map((work) => edit(hub, work, (current) => (orphans(current) ? undefined : orphaning(current)))),
    );
    await sleep(ORPHANING_GRACE_MS / 20);
  }
}

/** Removes the agent itself. Losing its CRD is what makes the operator uninstall it, so that work goes last. */
export async function removeKlusterlet(hub: KubeClient, cluster: ManagedCluster): Promise<Blocker | undefined> {
  const { name } = cluster.metadata;
  const works = (await hub.list(ManifestWork, { namespace: name })).filter(isKlusterletWork);
  const isLast = (work: ManifestWork): boolean => work.metadata.name === crdWorkOf(name).metadata.name;
  for (const work of works.sort((a, b) => Number(isLast(a)) - Number(isLast(b)))) {
    if (!isDeleting(work)) await hub.delete(work);
    const left = await hub.get(work);
    if (!left) continue;
    if (!isLast(left) || !isTrue(left, 'Deleting'))
      return withAgentState(hub, cluster, blockerOf('finalizers', [left]));
    // The agent has begun to remove itself, and will not live to release this finalizer.
    const released = await editMetadata(hub, left, { removeFinalizers: [WORK_FINALIZER] });
    if (released?.metadata.finalizers?.some((finalizer) => finalizer !== WORK_FINALIZER))
      return blockerOf('finalizers', [released]);
  }
  return undefined;
}
