import type { Unwanted } from '../../activities/observability/intent.ts';
import type { Lingering } from '../../activities/observability/remove.ts';
import { timerAt, type Outcome } from '../outcome.ts';
import { stuckFrom } from './placement-reports.ts';

export const REASONS: Record<Unwanted, string> = {
  noSettings: 'There is no MultiClusterObservability.',
  metricsDisabled: 'The MultiClusterObservability has enableMetrics: false.',
  gone: 'There is no such ManagedCluster.',
  detaching: 'The cluster is leaving the hub.',
  optedOut: 'A detach has opted it out.',
  labelled: 'The cluster has label observability=disabled.',
  isHub: 'This cluster is the hub, which observability:_hub serves.',
};

export function awaitingCleanup(name: string, reason: Unwanted, { object, dueAt }: Lingering): Outcome {
  return {
    report: {
      health: 'Progressing',
      phase: 'Removing',
      step: 'Waiting for the agent to clean up',
      message: REASONS[reason],
      blockedBy: object,
      nextAction: reason === 'gone' ? 'Wait.' : `Wait, or: fleetwright detach observability:${name} --force`,
      facts: { waitEnds: new Date(dueAt).toISOString() },
    },
    timers: [timerAt(dueAt, "Deadline for the agent's cleanup")],
  };
}

export function awaitingFinalizers(reason: Unwanted, { object, finalizers, dueAt }: Lingering): Outcome {
  return stuckFrom(dueAt, {
    phase: 'Removing',
    step: 'Waiting for deleted objects to go',
    cause: 'Waiting for a finalizer',
    message: `${REASONS[reason]} Held by ${finalizers.join(', ') || 'nothing'}.`,
    blockedBy: object,
    nextAction: "Check the controller that owns the finalizer. For a work, that is the cluster's work agent.",
  });
}

export function restoring(until: number): Outcome {
  return {
    report: {
      health: 'Progressing',
      phase: 'Waiting',
      step: 'Holding the removal of restored objects',
      cause: 'Restore in progress',
      message: 'The objects come from a backup, whose ManagedCluster or MultiClusterObservability may yet follow.',
      nextAction: 'Finish the restore.',
      facts: { waitEnds: new Date(until).toISOString() },
    },
    timers: [timerAt(until, 'Stop waiting for the restore')],
  };
}

export function removed(key: string, reason: Unwanted, kept: string[], cleanupSkipped = false): Outcome {
  const phases: Partial<Record<Unwanted, string>> = { optedOut: 'Detached', detaching: 'Detached', gone: 'Gone' };
  return {
    report: {
      health: 'Finished',
      phase: phases[reason] ?? 'Disabled',
      step: 'The add-on is not placed',
      message: REASONS[reason],
      nextAction:
        reason === 'optedOut' ? `None. To place it again: fleetwright resume observability:${key}` : undefined,
      facts: {
        notOursToRemove: kept,
        leftBehind: cleanupSkipped
          ? "The agent did not confirm its cleanup, so its collector's RBAC and monitoring settings may remain."
          : undefined,
      },
    },
  };
}
