import { setTimeout as sleep } from 'node:timers/promises';

const MAX_HOLD_MS = 750;
/** Each millisecond of a hold is paid back with this many without one, so a stream of changes cannot starve the rest. */
const PAYBACK = 2;
const MAX_DEBT_MS = 3000;

/** Makes work in bulk stand back for a moment, so that a single change finds the API server and Temporal free. */
export class RightOfWay {
  private readonly passing = new Map<string, Promise<void>>();
  private hold?: Promise<void>;
  private paidUpAt = 0;

  grant(id: string, until: Promise<void>): void {
    const passed = until.finally(() => {
      if (this.passing.get(id) === passed) this.passing.delete(id);
    });
    this.passing.set(id, passed);
    if (this.paidUpAt - Date.now() < MAX_DEBT_MS) this.hold ??= this.holdOthers();
  }

  /** What this workflow, or any that has not been granted the way, has to wait for. */
  turnOf(id = ''): Promise<void> | undefined {
    return this.passing.has(id) ? undefined : this.hold;
  }

  private async holdOthers(): Promise<void> {
    const startedAt = Date.now();
    const debtMs = Math.max(0, this.paidUpAt - startedAt);
    const limit = sleep(MAX_HOLD_MS, 'over', { ref: false });
    while (this.passing.size > 0 && (await Promise.race([limit, ...this.passing.values()])) !== 'over');
    this.paidUpAt = Date.now() + debtMs + PAYBACK * (Date.now() - startedAt);
    this.hold = undefined;
  }
}
