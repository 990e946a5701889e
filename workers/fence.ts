import { asyncLocalStorage } from '@temporalio/activity';
import { Problem } from '../kube/problem.ts';

const TICK_MS = 1000;
/** A process that stands still for longer may have had its steps given up on, or handed to another. */
const MAX_STALL_MS = 6000;

const running = new Set<object>();
/** Steps that have lived through a stall, or have ended and left branches running. */
const overtaken = new WeakSet<object>();
let lastTickAt = 0;
let ticker: NodeJS.Timeout | undefined;

function tick(): void {
  if (Date.now() - lastTickAt > MAX_STALL_MS) for (const step of running) overtaken.add(step);
  lastTickAt = Date.now();
}

/** Runs an activity under the fence. Nothing ticks while no step runs. */
export async function fenced<T>(context: object, run: () => Promise<T>): Promise<T> {
  tick();
  running.add(context);
  ticker ??= setInterval(tick, TICK_MS);
  try {
    return await run();
  } finally {
    running.delete(context);
    overtaken.add(context);
    if (running.size === 0) {
      clearInterval(ticker);
      ticker = undefined;
    }
  }
}

/** What such a step read is out of date: its workflow may have moved on, and confirmed a pause. */
export function refuseIfOvertaken(): void {
  const context = asyncLocalStorage.getStore();
  if (!context) return;
  tick();
  if (overtaken.has(context) || context.cancellationSignal.aborted)
    throw new Problem('Step interrupted', 'the step was cancelled or its worker stalled, so it writes no more');
}
