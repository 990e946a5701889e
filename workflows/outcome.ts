import type { Pause } from '../activities/shared/requests.ts';
import type { Report } from './contract.ts';
import { currentStatus } from './status-board.ts';

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 5 * 60_000;

/** How a pass ended. With health `Finished` the workflow closes; otherwise it sleeps until woken or a timer fires. */
export interface Outcome {
  report: Report;
  /** Run again after a growing delay. */
  retry?: boolean;
  /** Run again at the earliest of these, if nothing wakes the workflow sooner. */
  timers?: (Timer | undefined)[];
}

export interface Timer {
  /** Milliseconds since the epoch. */
  at: number;
  summary: string;
}

/** A timer for a time that may be unknown or already past. */
export function timerAt(at: number | undefined, summary: string): Timer | undefined {
  return at === undefined ? undefined : { at, summary };
}

/** Jittered, so that clusters that failed together do not retry together. */
export function backoffMs(failures: number): number {
  return Math.round(Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), MAX_BACKOFF_MS) * (0.8 + Math.random() * 0.2));
}

export function paused({ reason, by, until, howToResume }: Pause, facts?: Report['facts']): Outcome {
  return {
    report: {
      health: 'Paused',
      phase: 'Paused',
      step: 'Holding every write and delete',
      message: reason,
      nextAction: howToResume,
      facts: { pausedBy: by, pausedUntil: until, ...facts },
    },
    timers: [timerAt(until === undefined ? undefined : Date.parse(until), 'The pause expires')],
  };
}

export function finished(phase: string, step: string, facts?: Report['facts']): Outcome {
  return { report: { health: 'Finished', phase, step, facts } };
}

/** For a pass that found its inputs changed between two steps. */
export function startOver(): Outcome {
  const { health, phase, step, facts } = currentStatus();
  return {
    report: { health: health === 'Finished' ? 'Progressing' : health, phase, step, facts },
    timers: [{ at: 0, summary: 'Read the hub again' }],
  };
}
