import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it stops throwing, and returns its result. */
export async function eventually(check, timeoutMs = 45_000) {
  const deadline = Date.now() + timeoutMs;
  for (let delayMs = 25; ; delayMs = Math.min(delayMs * 1.5, 400)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(delayMs);
  }
}
