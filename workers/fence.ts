import { asyncLocalStorage } from '@temporalio/activity';
import { Problem } from '../kube/problem.ts';

const TICK_MS = 1000;
/** A process that stands still for longer may have had its steps given up on, or handed to another. */
const MAX_STALL_MS = 6000;

/** The steps that are running, and whether each has lived through a stall. */
const steps = new Map<object, boolean>();
let lastTickAt = 0;
let ticker: NodeJS.Timeout | undefined;

function tick(): void {
  if (Date.now() - lastTickAt > MAX_STALL_MS) for (const step of steps.keys()) steps.set(step, true);
  lastTickAt = Date.now();
}

/** Runs an activity under the fence. Nothing ticks while no step runs. */
export async function fenced<T>(context: object, run: () => Promise<T>): Promise<T> {
  tick();
  steps.set(context, false);
  ticker ??= setInterval(tick, TICK_MS);
  try {
    return await run();
  } finally {
    steps.delete(context);
    if (steps.size === 0) ticker = void clearInterval(ticker);
  }
}

/** What such a step read is out of date: its workflow may have moved on, and confirmed a pause. */
export function refuseIfOvertaken(): void {
  const context = asyncLocalStorage.getStore();
  if (!context || !steps.has(context)) return;
  tick();
  if (steps.get(context) || context.cancellationSignal.aborted)
    throw new Problem('Step interrupted', 'the step was cancelled or its worker stalled, so it writes no more');
}
