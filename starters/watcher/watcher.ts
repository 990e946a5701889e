import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../../kube/problem.ts';
import { isLeading } from '../../workers/metrics.ts';
import { WRONG_HUB } from '../temporal/binding.ts';
import { explainTemporal } from '../temporal/connection.ts';
import { campaign, holdSeat, resign } from './leadership.ts';
import { Term, type TermOptions } from './term.ts';

export type { WatchedFamily } from './term.ts';

const RETRY_MS = 1000;

interface WatcherOptions extends TermOptions {
  /** Prepares the Temporal namespace. It runs before each campaign, since the database may have been emptied. */
  bind: () => Promise<void>;
  webUi?: string;
}

/** Stands for leader, and watches the hub whenever it leads. */
export class Watcher {
  /** Rejects if the Temporal namespace turns out to serve another hub. */
  readonly done: Promise<void>;
  private readonly stopping = new AbortController();

  constructor(private readonly options: WatcherOptions) {
    this.done = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.race([this.done.catch(() => undefined), sleep(3000, undefined, { ref: false })]);
  }

  private async run(): Promise<void> {
    const { temporal, bind, log } = this.options;
    const { signal } = this.stopping;
    const isStopped = (): boolean => signal.aborted;
    while (!isStopped()) {
      try {
        await bind();
        const seat = await campaign(temporal, signal);
        if (seat) await this.lead(seat);
      } catch (error) {
        if (error instanceof Problem && error.reason === WRONG_HUB) throw error;
        if (isStopped()) return;
        log.warn({ error: explainTemporal(error) }, 'the watcher cannot lead; retrying');
        await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  private async lead(seat: Uint8Array): Promise<void> {
    const { temporal, log } = this.options;
    const term = new AbortController();
    const signal = AbortSignal.any([term.signal, this.stopping.signal]);
    setMaxListeners(0, signal);
    log.info('leading');
    isLeading.set(1);
    try {
      await Promise.race([
        holdSeat(temporal, seat, { webUi: this.options.webUi }, signal),
        new Term(this.options, signal).serve(),
      ]);
    } finally {
      term.abort();
      isLeading.set(0);
      await resign(temporal, seat);
      log.info('no longer leading');
    }
  }
}
