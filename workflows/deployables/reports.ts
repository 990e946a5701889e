import type { Delivery } from '../../activities/deployables/deliver.ts';
import type { Fault } from '../../activities/deployables/faults.ts';
import type { Sample } from '../../activities/deployables/fleet-summary.ts';
import type { HubResult } from '../../activities/deployables/hub-step.ts';
import type { Work } from '../../activities/deployables/prepare.ts';
import type { Gate } from '../../activities/deployables/stages.ts';
import type { Report } from '../contract.ts';
import type { Outcome } from '../outcome.ts';
import { currentStatus } from '../status-board.ts';
import { failureReport } from '../steps.ts';

const time = (at: number | undefined): string | undefined =>
  at === undefined ? undefined : new Date(at).toISOString();
const command = (verb: string, key: string, id = ''): string => `fleetwright ${verb} deployable:${key} ${id}`.trim();

function list(sample: Sample | undefined): string[] | undefined {
  if (!sample?.count) return undefined;
  const { count, first } = sample;
  return count > first.length ? [...first.slice(0, -1), `and ${count - first.length + 1} more`] : first;
}

export function idle(why: 'idle' | 'noTemplate', generation?: number): Outcome {
  const message =
    why === 'idle'
      ? 'It has no placement, and its annotation is-local-deployable is not "true".'
      : 'It has no template, so whatever it deployed earlier stays as it is.';
  const facts = { generation: generation?.toString() };
  return { report: { health: 'Ready', phase: 'Idle', step: 'Nothing to deploy', message, facts } };
}

export function refused(
  fault: Fault,
  { generation, revision }: Pick<Work, 'generation' | 'revision'>,
  hub?: HubResult,
): Outcome {
  const facts = { generation: generation?.toString(), revision };
  const step = hub ? 'Leaving the managed clusters as they are' : 'Leaving everything as it is';
  return { report: { health: 'Stuck', phase: 'Refused', step, ...fault, facts } };
}

export function abandoned(key: string, id: string, left: Sample): Outcome {
  return {
    report: {
      health: 'Stuck',
      phase: 'RemovalHeld',
      step: 'Holding what a vanished Deployable left',
      cause: 'Deployable vanished',
      message: 'The Deployable is gone, but its finalizer never ran.',
      nextAction: `Restore it, or remove what it left: ${command('approve', key, id)}`,
      facts: { removal: id, left: list(left) },
    },
  };
}

/** What was last known stays on show, and says that it is old. */
export function stale(error: unknown): Outcome {
  const report = failureReport(error);
  const staleSince = currentStatus().facts?.staleSince ?? time(Date.now());
  return { report: { ...report, facts: { ...report.facts, staleSince } }, retry: true };
}

function gateReport({ kind, stage, until }: Gate, key: string, { revision, clusters }: Delivery): Report {
  const waiting = (phase: string, step: string): Report => ({ health: 'Progressing', phase, step });
  switch (kind) {
    case 'approval':
      return {
        ...waiting('AwaitingApproval', `Stage ${stage} needs an approval`),
        nextAction: command('approve', key, revision),
      };
    case 'window':
      return {
        ...waiting('AwaitingWindow', `Stage ${stage} is outside its window`),
        message: `It opens at ${time(until) ?? ''}.`,
      };
    case 'soak':
      return { ...waiting('Soaking', `Stage ${stage} is soaking`), message: `Until ${time(until) ?? ''}.` };
    case 'offline':
      return {
        health: 'Stuck',
        phase: 'RollingOut',
        step: `Stage ${stage} is waiting for clusters`,
        cause: 'Too many clusters offline or paused',
        message: clusters.offline.first[0] ?? clusters.paused.first[0],
        nextAction: 'Bring them back, or raise maxOffline. Each stage but the last needs one cluster in reach.',
      };
    case 'empty':
      return {
        health: 'Stuck',
        phase: 'RollingOut',
        step: `Stage ${stage} is waiting for clusters`,
        cause: 'Stage selects no cluster',
        message: `No target belongs to stage ${stage}, and later stages do not start without it.`,
        nextAction: 'Correct its selector, label a cluster for it, or remove the stage.',
      };
    case 'selection':
      return {
        ...waiting('RollingOut', `Stage ${stage} is waiting for the selection to settle`),
        message: 'Deselected clusters still have their objects, or the placement is still deciding.',
      };
    case 'batch':
      return { ...waiting('RollingOut', `Updating stage ${stage}`), message: clusters.updating.first[0] };
  }
}

function barredReport({ ticket: { key }, revision = '' }: Work, reason: string, to?: string, isDone = true): Report {
  return {
    health: isDone ? 'Stuck' : 'Progressing',
    phase: to ? (isDone ? 'RolledBack' : 'RollingBack') : 'Halted',
    step: to
      ? `${isDone ? 'Running' : 'Returning to'} the last good revision`
      : 'There is no good revision to return to',
    cause: 'Revision barred',
    message: `Revision ${revision} is barred: ${reason}`,
    nextAction: `Publish a new revision, or try this one again: ${command('approve --retry', key, revision)}`,
  };
}

/** The one thing that most needs saying. */
function headline(work: Work, hub?: HubResult, fleet?: Delivery): Report {
  const { key } = work.ticket;
  const stuck = (step: string, fault: Fault): Report => ({ health: 'Stuck', phase: 'Failed', step, ...fault });
  if (fleet?.held) {
    return {
      health: 'Stuck',
      phase: 'RemovalHeld',
      step: 'Holding a large removal',
      cause: 'Removal needs approval',
      message: `${fleet.held.count} clusters would lose their objects.`,
      nextAction: `${work.intent === 'sync' ? 'Revert the change, or approve it' : 'Detach it to keep them, or approve'}: ${command('approve', key, fleet.held.id)}`,
    };
  }
  if (hub?.fault) return stuck('Syncing the objects on the hub', hub.fault);
  if (fleet?.refusal) return stuck('Selecting clusters', fleet.refusal);

  const { updating, failed, ready, offline, paused } = fleet?.clusters ?? {};
  const unready = hub?.unready.first[0] ?? updating?.first[0];
  const barred = fleet ? fleet.barred : work.barred;
  if (barred && work.revision) {
    const to = fleet ? fleet.revision : work.goodRevisions[0];
    return barredReport(work, barred, to, !to || !unready);
  }
  const failure = failed?.first[0] && {
    cause: 'Cluster failed',
    message: failed.first[0],
    blockedBy: `ManagedCluster ${failed.first[0].split(':')[0] ?? ''}`,
    nextAction: 'Correct what the message names, in the Deployable or on that cluster.',
  };
  if (fleet?.gate && !(failure && fleet.gate.kind === 'batch' && !unready)) return gateReport(fleet.gate, key, fleet);
  if (failure) return stuck('Delivering to the clusters', failure);

  const progressing = (phase: string, step: string, message?: string): Report => ({
    health: 'Progressing',
    phase,
    step,
    message,
  });
  if (unready) return progressing('RollingOut', 'Waiting for the objects to be ready', unready);
  const going = hub?.going.first[0] ?? fleet?.removing.first[0];
  if (going)
    return progressing('Removing', work.intent === 'detach' ? 'Letting go of the objects' : 'Removing objects', going);
  if (fleet?.inGrace.count) return progressing('Removing', 'Deselected clusters keep their objects for now');
  if (fleet?.targets && !ready?.count)
    return progressing('RollingOut', 'Waiting for a cluster to be in reach', offline?.first[0] ?? paused?.first[0]);
  if (!fleet) return { health: 'Ready', phase: 'Deployed', step: 'In sync' };
  return { health: 'Ready', phase: 'Propagated', step: fleet.targets > 0 ? 'In sync' : 'No cluster is selected' };
}

export function reportOn(work: Work, hub?: HubResult, fleet?: Delivery): Report {
  const { clusters } = fleet ?? {};
  const facts = {
    generation: work.generation?.toString(),
    revision: work.revision,
    goodRevisions: fleet?.goodRevisions ?? work.goodRevisions,
    objectsOnHub: hub?.objects ? String(hub.objects) : undefined,
    ready: fleet && `${fleet.clusters.ready.count}/${fleet.targets}`,
    stages: fleet?.stages,
    failed: [...(list(hub?.failed) ?? []), ...(list(clusters?.failed) ?? [])],
    notReady: [...(list(hub?.unready) ?? []), ...(list(clusters?.updating) ?? [])],
    offline: list(clusters?.offline),
    pausedClusters: list(clusters?.paused),
    removal: fleet?.held?.id,
    heldRemovals: list(fleet?.held),
    deselected: list(fleet?.inGrace),
    graceEnds: time(fleet?.graceEndsAt),
    removing: [...(list(hub?.going) ?? []), ...(list(fleet?.removing) ?? [])],
    kept: [...new Set([...(list(hub?.kept) ?? []), ...(fleet?.kept ?? [])])],
    leftToOthers: list(hub?.yielded),
  };
  const said = Object.entries(facts).filter(([, value]) => value?.length);
  return { ...headline(work, hub, fleet), facts: Object.fromEntries(said) };
}
