import { Backlog, type Pacing } from './backlog.ts';

/** Long enough to catch the other events of one change, short enough not to be felt. */
const GATHER_MS = 10;
/** However often its inputs change, one workflow is woken no more often than this. */
const MIN_SPACING_MS = 200;
const MAX_RETRY_MS = 5000;
/** Changes beyond this many in a second are a flood, and join the backlog. */
const MAX_DIRECT_PER_SECOND = 16;

export interface WakeOptions extends Pacing {
  onError: (id: string, error: unknown) => void;
}

/** Sends wake-ups until they arrive, merges those for one workflow, and lets single changes pass work in bulk. */
export class WakeQueue {
  private readonly backlog: Backlog;
  /** Workflows whose wake-up is on a timer. */
  private readonly waiting = new Set<string>();
  /** Workflows woken a moment ago, and whether to wake them again when that moment is over. */
  private readonly resting = new Map<string, boolean>();
  private readonly failures = new Map<string, number>();
  private direct = { second: 0, count: 0 };

  constructor(
    private readonly options: WakeOptions,
    private readonly signal: AbortSignal,
  ) {
    this.backlog = new Backlog({ ...options, send: (id) => this.deliver(id) }, signal);
  }

  /** For a change to a running workflow's inputs. */
  addChange(id: string): void {
    if (this.merges(id)) return;
    const second = Math.floor(Date.now() / 1000);
    if (this.direct.second !== second) this.direct = { second, count: 0 };
    if (++this.direct.count > MAX_DIRECT_PER_SECOND) this.backlog.add(id);
    else {
      this.backlog.remove(id);
      this.after(GATHER_MS, id, () => this.backlog.giveWay(id, this.deliver(id)));
    }
  }

  /** For starts and takeovers, which tend to come by the thousand. */
  addBulk(id: string): void {
    if (!this.merges(id)) this.after(GATHER_MS, id, () => this.backlog.add(id));
  }

  /** For a workflow that has probably missed nothing. */
  addRecheck(id: string): void {
    if (!this.merges(id)) this.backlog.addRecheck(id);
  }

  private merges(id: string): boolean {
    if (this.resting.has(id)) this.resting.set(id, true);
    return this.resting.has(id) || this.waiting.has(id);
  }

  private after(delayMs: number, id: string, act: () => void): void {
    this.waiting.add(id);
    setTimeout(() => {
      this.waiting.delete(id);
      act();
    }, delayMs).unref();
  }

  private async deliver(id: string): Promise<void> {
    if (this.signal.aborted) return;
    this.backlog.remove(id);
    this.resting.set(id, false);
    try {
      await this.options.send(id);
    } catch (error) {
      const failures = this.failures.get(id) ?? 0;
      if (failures === 0) this.options.onError(id, error);
      this.failures.set(id, failures + 1);
      this.resting.delete(id);
      this.after(Math.min(MIN_SPACING_MS * 2 ** failures, MAX_RETRY_MS), id, () => this.backlog.add(id));
      return;
    }
    this.failures.delete(id);
    setTimeout(() => {
      const isDue = this.resting.get(id);
      this.resting.delete(id);
      if (isDue) this.addChange(id);
    }, MIN_SPACING_MS).unref();
  }
}
