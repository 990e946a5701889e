import type { Blocker } from '../../activities/import/blockers.ts';
import type { DetachPlan } from '../../activities/import/detach-request.ts';
import type { ImportActivities } from '../../activities/import/index.ts';
import type { Report } from '../contract.ts';
import { finished, startOver, timerAt, type Outcome } from '../outcome.ts';
import { hubStep } from '../steps.ts';

/** How long a forced detach gives OCM's own controllers to release the ManagedCluster. */
const FORCED_RELEASE_MS = 20_000;
/** After this long, an object that is still terminating counts as stuck. */
const FINALIZER_PATIENCE_MS = 2 * 60_000;

export interface ImportMemory {
  /** The cluster that this workflow has put objects on the hub for. */
  claimedUid?: string;
  /** The last report of a finished detach, repeated if a late event wakes the workflow. */
  farewell?: Outcome;
}

const FORCE_REASONS: Record<NonNullable<DetachPlan['force']>, string> = {
  requested: 'force was asked for',
  offline: 'the cluster is unreachable',
  notAccepted: 'the hub does not accept the cluster',
};

function blockedOutcome(
  name: string,
  step: string,
  blocker: Blocker,
  facts: Report['facts'],
  overdueAt: number | undefined,
): Outcome {
  const force = `fleetwright detach ${name} --force`;
  const finalizers = blocker.finalizers.join(', ');
  const since = blocker.deletedAt === undefined ? '' : ` since ${new Date(blocker.deletedAt).toISOString()}`;
  const explanations: Record<Blocker['reason'], Partial<Report>> = {
    finalizers: {
      cause: 'Waiting for a finalizer',
      message: `Held by ${finalizers}${since}.`,
      nextAction: `Check the controller that owns the finalizer, or: ${force}`,
    },
    postponed: {
      cause: 'Deletion postponed',
      message: 'Its owner is given time to clean up.',
      nextAction: 'Wait, or remove its annotation open-cluster-management/postpone-delete.',
    },
    addOnWork: {
      cause: "Waiting for an add-on's work",
      message: "The add-on's controller removes this work.",
      nextAction: `Check that controller, or: ${force}`,
    },
    orphaning: {
      cause: 'Waiting for the agent',
      message: "The agent has yet to confirm that the work's objects will stay.",
      nextAction: `Check the work's status, or: ${force}`,
    },
    unreachable: {
      cause: 'Cluster unreachable',
      message: `The agent has stopped renewing its lease, and holds ${finalizers}.`,
      nextAction: `Bring the cluster back, or: ${force}`,
    },
  };
  const isOverdue = blocker.reason === 'unreachable' || (overdueAt !== undefined && Date.now() >= overdueAt);
  return {
    report: {
      health: isOverdue ? 'Stuck' : 'Progressing',
      phase: 'Detaching',
      step,
      blockedBy: blocker.object + (blocker.others > 0 ? ` and ${blocker.others} more` : ''),
      ...explanations[blocker.reason],
      facts,
    },
    timers: [isOverdue ? undefined : timerAt(overdueAt, 'Deadline for this step')],
  };
}

/** Add-ons, then works, then the klusterlet, then the ManagedCluster, then the namespace. */
export async function detach(name: string, memory: ImportMemory): Promise<Outcome> {
  const begun = await hubStep<ImportActivities>('Begin the detach').beginDetach(name);
  if (!begun) return startOver();
  const { plan, agentSilenceMs } = begun;
  if (!plan)
    return memory.farewell ?? finished('Detached', 'The rest is up to the controllers that hold the ManagedCluster');

  const cluster = { name, uid: plan.uid };
  const { postponeUntil } = plan;
  const patienceMs = Math.min(agentSilenceMs, FINALIZER_PATIENCE_MS) + 1000;
  memory.claimedUid = plan.ownsTeardown ? plan.uid : undefined;
  const facts = { requestedBy: plan.requestedBy, forcedBecause: plan.force && FORCE_REASONS[plan.force] };

  /** Runs one step, and returns an outcome if the detach can go no further for now. */
  async function attempt(
    step: string,
    run: (activities: ImportActivities) => Promise<{ blocker?: Blocker } | null>,
  ): Promise<(Outcome & { blocker?: Blocker }) | undefined> {
    const result = await run(hubStep<ImportActivities>(step));
    if (!result) return startOver();
    const { blocker } = result;
    return (
      blocker && {
        ...blockedOutcome(name, step, blocker, facts, (blocker.deletedAt ?? postponeUntil) + patienceMs),
        blocker,
      }
    );
  }

  if (!plan.force) {
    const windowIsOver = Date.now() >= plan.postponeUntil;
    const held = await attempt('Remove add-ons and works', (step) => step.removeWorkloads(cluster, windowIsOver));
    if (held && !windowIsOver) held.timers?.push(timerAt(plan.postponeUntil, 'The postpone-delete window ends'));
    if (held?.blocker?.reason === 'postponed')
      held.report.facts = { ...facts, windowEnds: new Date(plan.postponeUntil).toISOString() };
    if (held) return held;
  }
  if (plan.ownsTeardown || plan.force) {
    const held = await (plan.force
      ? attempt('Revoke access and abandon the works', (step) => step.abandonCluster(cluster))
      : attempt('Remove the klusterlet', (step) => step.removeKlusterlet(cluster)));
    if (held) return held;
  }

  const held = await attempt('Delete the ManagedCluster', (step) => step.deleteCluster(cluster, plan.ownsTeardown));
  if (held) {
    const giveUpAt =
      plan.force === 'requested' && held.blocker?.deletedAt ? held.blocker.deletedAt + FORCED_RELEASE_MS : undefined;
    if (giveUpAt === undefined || Date.now() < giveUpAt) {
      return { ...held, timers: [...(held.timers ?? []), timerAt(giveUpAt, 'Stop waiting for other controllers')] };
    }
  }
  if (!plan.ownsTeardown) {
    const leftBehind = await hubStep<ImportActivities>('List what was left behind').takeLeftBehind(plan.uid);
    return (memory.farewell = finished('Detached', "The rest is up to the hub's own import controller", {
      ...facts,
      leftBehind,
    }));
  }

  const remains = await hubStep<ImportActivities>('Remove the hub namespace').finishDetach(cluster);
  if (!remains) return startOver();
  return (memory.farewell = finished('Detached', 'The cluster has left the hub', { ...facts, ...remains }));
}

/** For a ManagedCluster that is gone, perhaps because someone stripped its finalizers. */
export async function cleanUp(name: string, memory: ImportMemory): Promise<Outcome> {
  if (memory.farewell) return memory.farewell;
  const step = 'Clean up after the deleted cluster';
  const result = await hubStep<ImportActivities>(step).cleanUpAfterCluster(name, memory.claimedUid);
  if (!result) return startOver();
  if (result.blocker) {
    const outcome = blockedOutcome(
      name,
      step,
      result.blocker,
      {},
      (result.blocker.deletedAt ?? 0) + FINALIZER_PATIENCE_MS,
    );
    return { ...outcome, report: { ...outcome.report, nextAction: 'Check the controller that owns the finalizer.' } };
  }
  if (!result.remains) return finished('Gone', 'There is no such ManagedCluster');
  return (memory.farewell = finished('Detached', 'The cluster has left the hub', { ...result.remains }));
}
