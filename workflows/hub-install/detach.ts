import type { HubInstallActivities } from '../../activities/hub-install/index.ts';
import { finished, startOver, type Outcome } from '../outcome.ts';
import { hubStep } from '../steps.ts';

/** After this long, a work that has not gone counts as stuck. */
const PATIENCE_MS = 2 * 60_000;

/** The cluster stays in the fleet, and whatever is installed keeps running. The hub's work goes first. */
export async function withdraw(name: string): Promise<Outcome> {
  const step = 'Withdraw the works';
  const withdrawal = await hubStep<HubInstallActivities>(step).withdrawHubWorks(name);
  if (!withdrawal) return startOver();
  const { remainder, requestedBy } = withdrawal;
  if (!remainder) {
    const facts = { requestedBy, toOptInAgain: `fleetwright resume hub-install:${name}` };
    return finished('Detached', 'The works are withdrawn, and nothing was uninstalled', facts);
  }

  const { work, finalizers, since } = remainder;
  const isOverdue = Date.now() >= since + PATIENCE_MS;
  return {
    report: {
      health: isOverdue ? 'Stuck' : 'Progressing',
      phase: 'Detaching',
      step,
      blockedBy: work,
      ...(finalizers.length > 0
        ? { cause: 'Waiting for a finalizer', message: `Held by ${finalizers.join(', ')}.` }
        : {
            cause: 'Waiting for the agent',
            message: "The agent has yet to confirm that the work's objects will stay.",
          }),
      nextAction: `Check the agent and the finalizers' owners. To go on without the agent: fleetwright detach hub-install:${name} --force`,
      facts: { requestedBy, waitingSince: new Date(since).toISOString() },
    },
    timers: isOverdue ? [] : [{ at: since + PATIENCE_MS, summary: 'Deadline for the work to go' }],
  };
}

/** The cluster's own detach deletes the works. All that is left to do is to spare it the postpone-delete window. */
export async function followClusterDetach(name: string): Promise<Outcome> {
  const released = await hubStep<HubInstallActivities>("Release the operator's work").releaseHubOperatorWork(name);
  if (!released) return startOver();
  if (!released.remainder) return finished('ClusterDetached', 'The cluster is leaving the fleet, and keeps its hub');
  return {
    report: {
      health: 'Progressing',
      phase: 'Detaching',
      step: "Waiting for the cluster's detach to remove the hub's work",
      blockedBy: released.remainder.work,
      nextAction: `fleetwright status ${name}`,
    },
  };
}
