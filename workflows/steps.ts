import {
  ActivityFailure,
  ApplicationFailure,
  proxyActivities,
  proxyLocalActivities,
  TimeoutFailure,
  type ActivityInterfaceFor,
} from '@temporalio/workflow';
import type { Report } from './contract.ts';
import { annotateStatus, currentStatus } from './status-board.ts';

const HUB_STEP_OPTIONS = {
  startToCloseTimeout: '45s',
  retry: { maximumAttempts: 3, initialInterval: '200ms' },
} as const;

/** A short step that talks only to the hub. It runs as a local activity, at a fifth of an ordinary one's cost. */
export function hubStep<Activities>(summary: string): ActivityInterfaceFor<Activities> {
  annotateStatus({ running: summary });
  return sideStep(summary);
}

/** A hub step beside the pass, which leaves the status to say what the pass is running. */
export function sideStep<Activities>(summary: string): ActivityInterfaceFor<Activities> {
  return proxyLocalActivities<Activities>({ ...HUB_STEP_OPTIONS, summary });
}

/** A step that calls another cluster, or may take many seconds. It gets one attempt; the loop backs off. */
export function longStep<Activities>(summary: string): ActivityInterfaceFor<Activities> {
  annotateStatus({ running: summary });
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: '5m',
    heartbeatTimeout: '15s',
    retry: { maximumAttempts: 1 },
  });
}

export type Explanation = Pick<Report, 'cause' | 'message' | 'blockedBy' | 'nextAction'>;

/** What a failed step means to a user. */
export function explain(error: unknown): Explanation {
  const failure = error instanceof ActivityFailure ? error.cause : error;
  if (failure instanceof ApplicationFailure) {
    return { cause: failure.type ?? 'Step failed', message: failure.message, ...(failure.details?.[0] as Explanation) };
  }
  if (failure instanceof TimeoutFailure) {
    return { cause: 'Step timed out', message: 'The step took too long, or the worker running it stopped.' };
  }
  return { cause: 'Internal error', message: String(failure), nextAction: 'Report this as a Fleetwright bug.' };
}

/** The report for the step that just threw `error`. */
export function failureReport(error: unknown, phase = 'Retrying'): Report {
  const { running, step, facts, expiresAt } = currentStatus();
  return { health: 'Stuck', phase, step: running ?? step, facts, expiresAt, ...explain(error) };
}
