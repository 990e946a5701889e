import type { Verdict } from '../../activities/providers/cluster-operator.ts';
import type { Standing } from '../../activities/providers/index.ts';
import type { Obstacle } from '../../activities/providers/inspect.ts';
import type { Stage } from '../../activities/providers/record.ts';
import type { Repair } from '../../activities/providers/repair.ts';
import type { Unready } from '../../activities/providers/rollout.ts';
import type { Health, Report } from '../contract.ts';
import { timerAt, type Outcome } from '../outcome.ts';

export const STAGE_STEPS: [Stage, string][] = [
  ['crds', 'Apply the CRDs, until established'],
  ['objects', 'Apply the other objects'],
  ['deployments', 'Apply the Deployments, until available'],
];

const WAITS: Record<Stage, string> = {
  crds: 'Waiting for the CRDs to be established',
  objects: 'Retrying the objects that were refused',
  deployments: 'Waiting for the Deployments to be available',
};

const OBSTRUCTED: Record<Obstacle['kind'], Pick<Report, 'health' | 'phase' | 'step'>> = {
  refused: { health: 'Stuck', phase: 'Degraded', step: 'Refusing the release before any write' },
  barred: { health: 'Stuck', phase: 'RolledBack', step: 'Running the last good revision' },
  core: { health: 'Progressing', phase: 'Waiting', step: 'Waiting for the core provider' },
};

const VERDICTS: Partial<Record<Health, Verdict['state']>> = {
  Ready: 'available',
  Progressing: 'progressing',
  Stuck: 'degraded',
};

function phaseOf({ good, rollout }: Standing): string {
  if (rollout?.isRollback) return 'RollingBack';
  return good ? 'Upgrading' : 'Installing';
}

export function unsupportedPlatform(platform: string): Outcome {
  return {
    report: {
      health: 'Ready',
      phase: 'NothingToInstall',
      step: 'Leaving the hub alone',
      message: platform ? `Platform ${platform} has no provider of its own.` : 'The hub names no platform.',
      nextAction: 'To install providers, set providers.platform or name one in providers.infrastructure.',
    },
  };
}

export function notInstalled({ facts }: Standing): Outcome {
  return { report: { health: 'Progressing', phase: 'Waiting', step: 'Waiting for a release', facts } };
}

export function starting(standing: Standing): Report {
  return { health: 'Progressing', phase: phaseOf(standing), step: 'Applying the revision', facts: standing.facts };
}

export function waiting(standing: Standing, stage: Stage, unready: Unready & { deadline: number }): Outcome {
  const { explanation, hasFailed, deadline } = unready;
  return {
    report: {
      health: hasFailed ? 'Stuck' : 'Progressing',
      phase: phaseOf(standing),
      step: WAITS[stage],
      ...explanation,
      facts: { deadline: new Date(deadline).toISOString(), ...standing.facts },
    },
    retry: hasFailed,
    timers: [timerAt(deadline, 'The revision must be ready')],
  };
}

export function held({ rollout, facts }: Standing, { explanation, hasFailed }: Unready): Outcome {
  const { message = '', nextAction = '' } = explanation;
  return {
    report: {
      health: 'Stuck',
      phase: 'Degraded',
      step: 'Holding a revision that missed its deadline',
      ...explanation,
      message: `${message}. It is not rolled back, because ${rollout?.heldBecause ?? ''}.`,
      nextAction: `Remove the cause, and the rollout goes on; or load a corrected release. ${nextAction}`.trim(),
      facts,
    },
    retry: hasFailed,
  };
}

export function running({ facts }: Standing, unready?: Repair['unready']): Outcome {
  if (!unready)
    return { report: { health: 'Ready', phase: 'Available', step: 'Watching for changes and drift', facts } };
  const state = unready.isPassing
    ? ({ health: 'Progressing', phase: 'Repairing' } as const)
    : ({ health: 'Stuck', phase: 'Degraded' } as const);
  return {
    report: { ...state, step: 'Waiting for the installed revision to recover', ...unready.explanation, facts },
    retry: unready.hasFailed,
  };
}

/** Trouble with what is installed comes first; otherwise the news is why the wanted revision is not. */
export function obstructed(outcome: Outcome, { kind, needsRetry = false, ...explanation }: Obstacle): Outcome {
  const { report } = outcome;
  const retry = needsRetry || outcome.retry;
  if (report.cause === undefined)
    return { ...outcome, retry, report: { ...OBSTRUCTED[kind], ...explanation, facts: report.facts } };
  const nextRevision = `${explanation.cause ?? ''}: ${explanation.message ?? ''}`;
  return { ...outcome, retry, report: { ...report, facts: { nextRevision, ...report.facts } } };
}

/** Undefined for a paused or finished workflow, which publishes nothing. */
export function verdictOf({ health, step, cause, message, facts }: Report): Verdict | undefined {
  const state = VERDICTS[health];
  const text = [cause ?? step, message, facts?.nextRevision].filter(Boolean).join(': ');
  return state && { state, message: text };
}

/** The same conditions as a ClusterOperator's, for hubs that have none. */
export function withConditions(outcome: Outcome, { state }: Verdict): Outcome {
  const conditions = ['Available', 'Progressing', 'Degraded'].map(
    (type) => `${type}=${type.toLowerCase() === state ? 'True' : 'False'}`,
  );
  return { ...outcome, report: { ...outcome.report, facts: { ...outcome.report.facts, conditions } } };
}
