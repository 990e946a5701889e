import { isCancellation } from '@temporalio/workflow';
import type { DeployableActivities } from '../activities/deployables/index.ts';
import type { Work } from '../activities/deployables/prepare.ts';
import type { Status, WorkflowInput } from './contract.ts';
import { abandoned, idle, refused, reportOn, stale } from './deployables/reports.ts';
import { reconcile } from './loop.ts';
import { finished, paused, startOver, timerAt, type Outcome } from './outcome.ts';
import { hubStep, longStep } from './steps.ts';

/** One Deployable, on the hub and on however many clusters it targets. */
export function deliverDeployable(input: WorkflowInput<object>): Promise<Status> {
  return reconcile(input, async (key): Promise<Outcome> => {
    const found = await hubStep<DeployableActivities>('Check the gates and store the revision').prepareDeployable(key);
    switch (found.state) {
      case 'work':
        return converge(found);
      case 'paused':
        return paused(found.pause);
      case 'refused':
        return refused(found.fault, found);
      case 'abandoned':
        return abandoned(key, found.id, found.left);
      case 'idle':
      case 'noTemplate':
        return idle(found.state, found.generation);
      case 'generated':
        return finished('Ignored', 'It is a child that the Go controller generated');
      case 'detached':
        return DETACHED;
      case 'gone':
        return DELETED;
    }
  });
}

const DETACHED = finished('Detached', 'Its objects stay, and are no longer managed');
const DELETED = finished('Deleted', 'Its objects are removed, except those that are kept');

async function converge(work: Work): Promise<Outcome> {
  const { ticket, revision, hasFleet } = work;

  let hub;
  if (work.hub) {
    const step = (work.hub.isLarge ? longStep : hubStep)<DeployableActivities>('Sync the objects on the hub');
    hub = await step.syncHubObjects(ticket, { revision: work.hub.revision, hasFleet });
    if (!hub) return startOver();
  }

  let fleet;
  if (hasFleet) {
    try {
      const step = longStep<DeployableActivities>('Check the clusters and write their works');
      fleet = await step.deliverWorks(ticket, { revision: work.barred ? undefined : revision, hubFault: hub?.fault });
    } catch (error) {
      if (isCancellation(error)) throw error;
      return stale(error);
    }
    if (!fleet) return startOver();
    if ('cause' in fleet) return { ...refused(fleet, work, hub), retry: hub?.needsRetry };
    if (fleet.concernsHub && (work.hub || work.hubWaits)) return startOver();
  }

  const worksLeft = fleet ? fleet.removing.count + fleet.inGrace.count + (fleet.held?.count ?? 0) : 0;
  if (revision === undefined && worksLeft === 0 && hub?.isClear !== false) {
    if (!(await hubStep<DeployableActivities>('Let go of the Deployable').releaseDeployable(ticket)))
      return startOver();
    return { sync: idle('idle', work.generation), delete: DELETED, detach: DETACHED }[work.intent];
  }

  const gate = fleet?.gate;
  return {
    report: reportOn(work, hub, fleet),
    retry: hub?.needsRetry === true || fleet?.needsRetry,
    timers: [
      timerAt(gate?.until, gate?.kind === 'soak' ? 'The soak ends' : 'The window opens'),
      timerAt(fleet?.deadlineAt, 'An unready cluster counts as failed'),
      timerAt(fleet?.graceEndsAt, 'The removal grace ends'),
      timerAt(fleet?.pauseEndsAt, "A cluster's pause expires"),
    ],
  };
}
