import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient, ListOptions } from '../../kube/client.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { objectKey, Watch } from '../../kube/watch.ts';

const RETRY_MS = 300;

/** False once `signal` has aborted. */
export function pause(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false);
}

/**
 * The loop that every stand-in runs on: calls `sync` with the latest state of each object that changes, one call per
 * object at a time, and again after a failure or after the number of milliseconds that it returns.
 */
export function control<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  options: ListOptions & { signal: AbortSignal },
  sync: (object: T, isGone: boolean) => Promise<number | undefined>,
): void {
  const { signal } = options;
  const states = new Map<string, { next?: [T, boolean]; isBusy: boolean; timer?: NodeJS.Timeout }>();

  async function handle(object: T, isGone: boolean): Promise<void> {
    const key = objectKey(object);
    const state = states.get(key) ?? { isBusy: false };
    states.set(key, state);
    state.next = [object, isGone];
    if (state.isBusy) return;
    state.isBusy = true;
    for (let latest; (latest = state.next) && !signal.aborted;) {
      const current = latest;
      state.next = undefined;
      clearTimeout(state.timer);
      const againMs = await sync(...current).catch(() => RETRY_MS);
      if (againMs !== undefined) state.timer = setTimeout(() => void handle(...current), againMs).unref();
    }
    state.isBusy = false;
  }

  void new Watch(
    client,
    kind,
    { ...options, missingApiRetryMs: RETRY_MS },
    {
      changed: (object) => void handle(object, false),
      deleted: (object) => void handle(object, true),
    },
  ).synced;
}
