import type { KubeClient } from '../../kube/client.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { edit, editMetadata } from '../../kube/edit.ts';
import { describeObject, isDeleting } from '../../kube/objects.ts';
import { POSTPONE_DELETE_ANNOTATION, WORK_FINALIZER, type ManifestWork } from '../shared/ocm.ts';
import { isOurs, readWorks } from './delivery.ts';
import { changedAt } from './feedback.ts';

/** A work that has yet to go. */
export interface Remainder {
  work: string;
  /** Empty until it has been deleted. */
  finalizers: string[];
  since: number;
}

function remainderOf(work: ManifestWork): Remainder {
  const finalizers = isDeleting(work) ? (work.metadata.finalizers ?? []) : [];
  return { work: describeObject(work), finalizers, since: changedAt(work) };
}

/** For a cluster that is leaving, whose detach deletes the works: lets the operator's follow once the hub's is gone. */
export async function releaseOperatorWork(hub: KubeClient, cluster: string): Promise<Remainder | undefined> {
  const { operatorWork, hubWork } = await readWorks(hub, cluster);
  if (!operatorWork || !isOurs(operatorWork)) return undefined;
  if (hubWork) return remainderOf(hubWork);
  await editMetadata(hub, operatorWork, { annotations: { [POSTPONE_DELETE_ANNOTATION]: null } });
  return undefined;
}

const orphans = ({ spec }: ManifestWork): boolean => spec?.deleteOption?.propagationPolicy === 'Orphan';

/** Orphaning holds once the agent has applied it, and someone may have turned it off in an earlier generation. */
function leavesObjects(work: ManifestWork): boolean {
  const { generation, finalizers } = work.metadata;
  return (
    generation === 1 ||
    !finalizers?.includes(WORK_FINALIZER) ||
    conditionOf(work, 'Applied')?.observedGeneration === generation
  );
}

/** Returns the work if it is still there. */
async function withdraw(hub: KubeClient, found: ManifestWork, force: boolean): Promise<ManifestWork | undefined> {
  const orphaning = { spec: { deleteOption: { propagationPolicy: 'Orphan', selectivelyOrphans: null } } };
  const work = await edit(hub, found, (live) => (orphans(live) || isDeleting(live) ? undefined : orphaning));
  if (!work) return undefined;
  if (!isDeleting(work)) {
    if (!force && !leavesObjects(work)) return work;
    await hub.delete(work, { unchanged: true });
  }
  const left = await hub.get(work);
  if (!left || !force) return left;
  await editMetadata(hub, left, { removeFinalizers: [WORK_FINALIZER] });
  return hub.get(work);
}

/** Deletes the hub's work and, once that is gone, the operator's. Nothing is uninstalled. */
export async function withdrawWorks(hub: KubeClient, cluster: string, force: boolean): Promise<Remainder | undefined> {
  const { hubWork, operatorWork } = await readWorks(hub, cluster);
  for (const work of [hubWork, operatorWork]) {
    const left = work && isOurs(work) && (await withdraw(hub, work, force));
    if (left) return remainderOf(left);
  }
  return undefined;
}
