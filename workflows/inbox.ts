import {
  condition,
  defineSignal,
  isCancellation,
  setHandler,
  sleep,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import {
  REQUEST_SIGNALS,
  STORED_REQUESTS_MEMO,
  WAKE_SIGNAL,
  type RequestActivities,
  type RequestName,
  type SignalledRequest,
  type StoredRequests,
  type WorkflowInput,
} from './contract.ts';
import { backoffMs } from './outcome.ts';
import { annotateStatus, show } from './status-board.ts';
import { failureReport, sideStep } from './steps.ts';

const DESCRIPTIONS: Record<RequestName, string> = {
  pause: 'Hold every write and delete. Optional payload: {"reason": "…", "until": "2030-01-31T12:00:00Z"}',
  resume: 'Lift the pause',
  detach: 'Stop managing this. Optional payload: {"force": true, "purge": true}',
  approve: 'Approve a held revision or removal. Payload: {"revision": "…"}',
};

/**
 * Takes a workflow's signals. Requests are stored in the cluster in order, even while a slow step runs, and passes
 * read them from there. So a request made by signal, kubectl, CLI or REST has one meaning and survives Temporal.
 */
export class Inbox {
  woken = false;

  private readonly waiting: SignalledRequest[] = [];
  private recovering: boolean;

  constructor(private readonly input: WorkflowInput) {
    this.recovering = input.replacesRun !== undefined;
    setHandler(defineSignal(WAKE_SIGNAL), () => void (this.woken = true), { description: 'Check again now' });
    for (const name of REQUEST_SIGNALS) {
      const receive = (payload: unknown): void => void this.waiting.push({ name, payload });
      setHandler(defineSignal<[unknown]>(name), receive, { description: DESCRIPTIONS[name] });
    }
  }

  get isEmpty(): boolean {
    return !this.recovering && this.waiting.length === 0;
  }

  clearWake(): void {
    this.woken = false;
  }

  /** Runs for as long as the workflow does. */
  async storeRequests(): Promise<never> {
    const { replacesRun } = this.input;
    const { workflowId, runId } = workflowInfo();
    const noteStored = (count: number): void => {
      upsertMemo({ [STORED_REQUESTS_MEMO]: { runId, count } satisfies StoredRequests });
      this.woken = true;
    };

    if (replacesRun !== undefined) {
      const inherited = await persist(() =>
        sideStep<RequestActivities>('Take over from the previous build').unstoredRequests(workflowId, replacesRun),
      );
      for (const request of inherited) await this.store(request);
      noteStored(0);
      this.recovering = false;
    }
    for (let count = 1; ; count++) {
      await condition(() => this.waiting.length > 0);
      await this.store(this.waiting[0] as SignalledRequest);
      noteStored(count);
      this.waiting.shift();
    }
  }

  private async store(request: SignalledRequest): Promise<void> {
    const { family, key } = this.input;
    const { rejection } = await persist(() =>
      sideStep<RequestActivities>(`Store the ${request.name} request`).storeSignal(family, key, request),
    );
    annotateStatus({ rejectedSignal: rejection });
  }
}

/** A request is never dropped. No pass starts meanwhile, since the request may be a pause. */
async function persist<T>(step: () => Promise<T>): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await step();
    } catch (error) {
      if (isCancellation(error)) throw error;
      show({ ...failureReport(error), step: 'Storing a request' });
      await sleep(Math.min(backoffMs(failures), 30_000), { summary: 'Retry storing the request' });
    }
  }
}
