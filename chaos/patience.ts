import { setTimeout as sleep } from 'node:timers/promises';
import { Violation, type Invariant } from './invariants.ts';

const POLL_MS = 400;

/** How long one seed waits for things. Time under a fault does not count. */
export class Patience {
  private readonly ending = new AbortController();
  private calmSince = 0;

  constructor(private readonly limitMs: number) {}

  end(): void {
    this.ending.abort();
  }

  async during(fault: Promise<void>): Promise<void> {
    this.calmSince = Infinity;
    await fault.finally(() => (this.calmSince = Date.now()));
  }

  /** Tries until `check` returns something true. An error counts as "not yet", since any server may be down. */
  async until<T>(
    what: string | (() => string),
    check: () => T | false | undefined | Promise<T | false | undefined>,
    invariant: Invariant = 'converges',
  ): Promise<T> {
    for (const startedAt = Date.now(); ;) {
      let lastError = '';
      try {
        const result = await check();
        if (result) return result;
      } catch (error) {
        if (error instanceof Violation) throw error;
        lastError = ` (${String(error)})`;
      }
      if (Date.now() - Math.max(startedAt, this.calmSince) > this.limitMs)
        throw new Violation(invariant, `waited in vain until ${typeof what === 'string' ? what : what()}${lastError}`);
      await sleep(POLL_MS, undefined, { signal: this.ending.signal });
    }
  }
}
