export type Cleanups = (() => Promise<unknown>)[];

export interface Lifetime {
  /** Run last first when the command ends, however it ends. */
  cleanups: Cleanups;
  /** Aborts on Ctrl-C or SIGTERM. */
  signal: AbortSignal;
}

/** Runs a long-lived command until it ends or is interrupted. Returns whether it was. A second interrupt exits at once. */
export async function untilInterrupted(body: (lifetime: Lifetime) => Promise<void>): Promise<boolean> {
  const cleanups: Cleanups = [];
  const interruption = new AbortController();
  let firstAt = Infinity;
  const interrupted = new Promise<void>((resolve) => {
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(name, () => {
        // Under npm one Ctrl-C arrives twice: from the terminal, and passed on.
        if (Date.now() - firstAt > 1000) process.exit(130);
        firstAt = Math.min(firstAt, Date.now());
        interruption.abort();
        resolve();
      });
    }
  });
  try {
    await Promise.race([interrupted, body({ cleanups, signal: interruption.signal })]);
    return interruption.signal.aborted;
  } finally {
    for (let cleanup; (cleanup = cleanups.pop());) await cleanup().catch(() => undefined);
  }
}
