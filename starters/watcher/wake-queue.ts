import PQueue from 'p-queue';

/** Long enough to catch the other events of one change, short enough not to be felt. */
const GATHER_MS = 10;
/** However often its inputs change, one workflow is woken no more often than this. */
const MIN_SPACING_MS = 200;
const MAX_RETRY_MS = 5000;
const CONCURRENCY = 16;

type Send = () => Promise<void>;

/** Sends wake-ups until they arrive, and merges those for one workflow that are still waiting. */
export class WakeQueue {
  private readonly queue = new PQueue({ concurrency: CONCURRENCY });
  private readonly waiting = new Set<string>();
  /** Workflows woken a moment ago, with the wake-up to send when that moment is over. */
  private readonly resting = new Map<string, Send | undefined>();

  constructor(
    private readonly signal: AbortSignal,
    private readonly onError: (id: string, error: unknown) => void,
  ) {}

  add(id: string, send: Send): void {
    if (this.waiting.has(id)) return;
    if (this.resting.has(id)) this.resting.set(id, send);
    else this.schedule(id, send, GATHER_MS, 0);
  }

  private schedule(id: string, send: Send, delayMs: number, failures: number): void {
    this.waiting.add(id);
    setTimeout(() => void this.queue.add(() => this.deliver(id, send, failures)), delayMs).unref();
  }

  private async deliver(id: string, send: Send, failures: number): Promise<void> {
    if (this.signal.aborted) return;
    this.waiting.delete(id);
    this.resting.set(id, undefined);
    try {
      await send();
    } catch (error) {
      if (failures === 0) this.onError(id, error);
      this.resting.delete(id);
      this.schedule(id, send, Math.min(MIN_SPACING_MS * 2 ** failures, MAX_RETRY_MS), failures + 1);
      return;
    }
    setTimeout(() => {
      const next = this.resting.get(id);
      this.resting.delete(id);
      if (next) this.schedule(id, next, 0, 0);
    }, MIN_SPACING_MS).unref();
  }
}
