import { ignoring } from '../../kube/errors.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { holdOf, isDetaching } from '../shared/clusters.ts';
import { ManagedCluster, type ManifestWork } from '../shared/ocm.ts';
import { putWork } from '../shared/works.ts';
import type { Context } from './config.ts';
import { reopen, type Ticket } from './gate.ts';
import { FAMILY, hostingKeyOf } from './names.ts';
import type { Surveyed } from './survey.ts';
import type { WorkPlan } from './work-plan.ts';
import { PARTS_ANNOTATION } from './work-reading.ts';

const CONCURRENCY = 32;
/** How long writes go on before the pauses are read again. */
const BATCH_MS = 3000;
/** Past this the step ends, well within its timeout, and another pass does the rest. */
const STEP_MS = 120_000;

export interface Job {
  cluster: Surveyed;
  plan: () => Promise<WorkPlan | undefined>;
}

export interface Written {
  changed: string[];
  removed: string[];
  kept: KubeObject[];
  errors: Map<string, string>;
  isInterrupted: boolean;
}

async function carryOut({ hub }: Context, key: string, job: Job, written: Written): Promise<void> {
  const { name } = job.cluster;
  const plan = await job.plan();
  if (!plan) return;
  let isChanged = false;
  for (const { work, live } of plan.put) {
    // The plan rests on the spec that was read, so a work that has had another since needs another pass.
    const guard = (current: ManifestWork): void => {
      if (hostingKeyOf(current) !== key)
        throw new Problem('Work in the way', `${describeObject(current)} exists and is not this Deployable's`);
      if (current.metadata.uid !== live?.metadata.uid || current.metadata.generation !== live?.metadata.generation)
        throw new Problem('Write conflict', `${describeObject(current)} changed while it was being written`);
    };
    const { change } = await putWork(hub, work, {
      live: live ?? null,
      guard,
      optionalKeys: [PARTS_ANNOTATION],
      dropsFieldOwners: true,
    });
    isChanged ||= change !== 'unchanged';
  }
  if (isChanged) written.changed.push(name);
  // A conflict means that the agent has written meanwhile, which wakes the workflow again.
  const deleted = await Promise.all(plan.remove.map((work) => ignoring([409], hub.delete(work, { unchanged: true }))));
  if (plan.put.length === 0 && deleted.some(Boolean)) written.removed.push(name);
  written.kept.push(...plan.kept);
}

/** Writes the works of many clusters at once. One cluster's failure stops no other. */
export async function writeWorks(context: Context, ticket: Ticket, jobs: Job[]): Promise<Written> {
  const written: Written = { changed: [], removed: [], kept: [], errors: new Map(), isInterrupted: false };
  const startedAt = Date.now();
  let queue = jobs.filter(({ cluster }) => cluster.away !== 'paused').reverse();
  for (;;) {
    const batchEndsAt = Date.now() + BATCH_MS;
    const work = async (): Promise<void> => {
      for (let job; Date.now() < batchEndsAt && (job = queue.pop());) {
        const { name } = job.cluster;
        await carryOut(context, ticket.key, job, written).catch((error: unknown) =>
          written.errors.set(name, asProblem(error).message),
        );
      }
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
    if (queue.length === 0) return written;

    const [opened, clusters] = await Promise.all([
      reopen(context, ticket),
      context.hub.list(ManagedCluster, { metadataOnly: true }),
    ]);
    if (!opened || Date.now() - startedAt > STEP_MS) return { ...written, isInterrupted: true };
    const writable = clusters.filter((cluster) => !isDetaching(cluster) && !holdOf(context, FAMILY, cluster));
    const names = new Set(writable.map(({ metadata }) => metadata.name));
    queue = queue.filter(({ cluster }) => names.has(cluster.name));
  }
}
