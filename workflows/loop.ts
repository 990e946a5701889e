import { condition, continueAsNew, isCancellation, sleep, workflowInfo } from '@temporalio/workflow';
import type { Status, WorkflowInput } from './contract.ts';
import { Inbox } from './inbox.ts';
import { backoffMs, type Outcome, type Timer } from './outcome.ts';
import { annotateStatus, currentStatus, openStatusBoard, show } from './status-board.ts';
import { failureReport } from './steps.ts';

/** Far below Temporal's limits, because a workflow that has left the worker's cache replays all of it when woken. */
const MAX_HISTORY_EVENTS = 500;
/** Keeps a timer whose time has passed from spinning. */
const MIN_TIMER_MS = 100;
const LINGER_MS = 1000;

/**
 * One look at the world, and the steps that it calls for. `memory` lasts from pass to pass, but not through an
 * upgrade or a lost database: whatever must last is stored in the cluster.
 */
export type Pass<Memory> = (key: string, memory: Partial<Memory>) => Promise<Outcome>;

/** Runs `pass` after each wake-up or timer until it reports `Finished`. Every family's workflow is this loop. */
export function reconcile<Memory>(input: WorkflowInput<Partial<Memory>>, pass: Pass<Memory>): Promise<Status> {
  openStatusBoard(input);
  const inbox = new Inbox(input);
  return Promise.race([inbox.storeRequests(), runPasses(input, inbox, pass)]);
}

async function runPasses<Memory>(
  { family, key, cluster, carried }: WorkflowInput<Partial<Memory>>,
  inbox: Inbox,
  pass: Pass<Memory>,
): Promise<Status> {
  const memory = carried?.memory ?? {};
  let failures = carried?.failures ?? 0;

  for (;;) {
    await condition(() => inbox.isEmpty);
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    if (historyLength > MAX_HISTORY_EVENTS || continueAsNewSuggested) {
      // Every run opens with a pass, so no wake-up is lost here.
      return continueAsNew({ family, key, cluster, carried: { status: currentStatus(), failures, memory } });
    }

    inbox.clearWake(); // First, so that a change during the pass earns another.
    const outcome = await pass(key, memory).catch((error: unknown): Outcome => {
      if (isCancellation(error)) throw error;
      return { report: failureReport(error), retry: true };
    });
    show(outcome.report);
    failures = outcome.retry ? failures + 1 : 0;

    if (outcome.report.health !== 'Finished') await waitForWork(inbox, outcome, failures);
    else if (!(await linger(inbox))) return currentStatus();
  }
}

/**
 * Waits a moment before closing, and returns whether anything arrived. The echoes of a teardown would otherwise start a
 * new run that knows nothing of it, or fail the closing task and so discard the results of the steps in that task.
 */
async function linger(inbox: Inbox): Promise<boolean> {
  await sleep(LINGER_MS, { summary: 'Let late events arrive' });
  return inbox.woken || !inbox.isEmpty;
}

async function waitForWork(inbox: Inbox, { timers = [] }: Outcome, failures: number): Promise<void> {
  const retry =
    failures > 0 ? { at: Date.now() + backoffMs(failures), summary: `Retry after failure ${failures}` } : undefined;
  if (retry) annotateStatus({ retryAt: new Date(retry.at).toISOString() });
  const [next] = [retry, ...timers].filter((timer): timer is Timer => timer !== undefined).sort((a, b) => a.at - b.at);

  const isWoken = (): boolean => inbox.woken;
  if (isWoken()) return;
  if (next) await condition(isWoken, Math.max(next.at - Date.now(), MIN_TIMER_MS), { summary: next.summary });
  else await condition(isWoken);
}
