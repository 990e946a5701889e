import type { RightOfWay } from './right-of-way.ts';

/** How long a batch should take. A single change waits behind no more than one batch of each line. */
const TARGET_MS = 300;
const MIN_BATCH = 3;
const MAX_BATCH = 64;

export interface Pacing {
  send: (id: string) => Promise<void>;
  /** Resolves once a worker has dealt with the wake-up, or has had long enough to. */
  awaitWorker: (id: string) => Promise<void>;
  rightOfWay: RightOfWay;
}

/**
 * Wake-ups in bulk. They are sent only as fast as the workers take them, so the queue stays here, where a later change
 * can pass it, and not in Temporal. One line takes the oldest and one the newest, so none waits for all the others.
 */
export class Backlog {
  private readonly due = new Set<string>();
  /** `due` in the order of arrival, and ids that have left it since. */
  private arrivals: string[] = [];
  /** These get one place in each batch of the oldest, and the places that nothing due wants. */
  private readonly rechecks = new Set<string>();
  private readonly idleLines = new Set<'oldest' | 'newest'>(['oldest', 'newest']);
  private batchSize = MIN_BATCH;

  constructor(
    private readonly pacing: Pacing,
    private readonly signal: AbortSignal,
  ) {}

  add(id: string): void {
    this.rechecks.delete(id);
    this.arrivals.push(id);
    this.due.add(id);
    this.startLines();
  }

  addRecheck(id: string): void {
    if (!this.due.has(id)) this.rechecks.add(id);
    this.startLines();
  }

  remove(id: string): void {
    this.due.delete(id);
    this.rechecks.delete(id);
  }

  /** Stands back until a worker has dealt with a wake-up that is being sent past the backlog. */
  giveWay(id: string, sent: Promise<void>): void {
    if (this.due.size + this.rechecks.size === 0) return;
    const dealtWith = sent.then(() => this.pacing.awaitWorker(id));
    this.pacing.rightOfWay.grant(id, dealtWith);
  }

  private startLines(): void {
    for (const end of this.idleLines) setImmediate(() => void this.serve(end));
    this.idleLines.clear();
  }

  private async serve(end: 'oldest' | 'newest'): Promise<void> {
    for (let batch; !this.signal.aborted && (batch = this.takeBatch(end)).length > 0;) {
      const startedAt = Date.now();
      await Promise.all(batch.map(this.pacing.send));
      if (this.due.size + this.rechecks.size === 0) break;
      await this.pacing.awaitWorker(batch.at(-1) as string);
      const wanted = Date.now() - startedAt < TARGET_MS ? this.batchSize + 1 : Math.floor(this.batchSize * 0.8);
      this.batchSize = Math.max(MIN_BATCH, Math.min(wanted, MAX_BATCH));
      await this.pacing.rightOfWay.turnOf();
    }
    this.idleLines.add(end);
  }

  private takeBatch(end: 'oldest' | 'newest'): string[] {
    const batch: string[] = [];
    while (batch.length < this.batchSize) {
      const recheck = end === 'oldest' && batch.length === 0 ? this.rechecks.values().next().value : undefined;
      const id = recheck ?? this.next(end);
      if (id === undefined) break;
      this.remove(id);
      batch.push(id);
    }
    return batch;
  }

  private next(end: 'oldest' | 'newest'): string | undefined {
    if (this.due.size === 0) {
      this.arrivals = [];
      return this.rechecks.values().next().value;
    }
    if (end === 'oldest') return this.due.values().next().value;
    for (;;) {
      const id = this.arrivals.pop();
      if (id === undefined || this.due.has(id)) return id;
    }
  }
}
