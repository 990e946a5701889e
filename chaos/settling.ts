import { setTimeout as sleep } from 'node:timers/promises';
import { auditedRequests, isWrite } from '../sandbox/audit.ts';
import { listAll } from '../starters/operations/statuses.ts';
import type { Arena } from './arena.ts';
import type { Observer } from './observer.ts';
import type { Patience } from './patience.ts';
import { STAND_IN_LEFTOVER } from './stories/guest.ts';
import { describeWrite } from './user.ts';

const QUIET_MS = 2000;
/** Import and observability for each cluster, two more for observability, one hub and two providers. */
const WORKFLOWS_AT_REST = 9;

export async function untilReady({ fleet }: Arena, patience: Patience): Promise<void> {
  let found = '';
  await patience.until(
    () => `every workflow was ready: ${found}`,
    async () => {
      const statuses = await listAll(fleet.temporal);
      const unready = statuses.filter(({ health }) => health !== 'Ready');
      found = `${statuses.length} are running; ${JSON.stringify(unready)}`;
      return unready.length === 0 && statuses.length === WORKFLOWS_AT_REST;
    },
  );
}

/** Waits for a round of passes, one of every workflow, in which nothing at all is written. */
export async function untilQuiet({ hub, fleet }: Arena, patience: Patience): Promise<void> {
  let writes: string[] = [];
  await patience.until(
    () => `the writes stopped: ${writes.join(', ')}`,
    async () => {
      const before = (await auditedRequests(hub)).length;
      const pass = async (id: string): Promise<boolean> => {
        await fleet.wake(id);
        return (await fleet.waitFor(id, ({ running }) => !running, QUIET_MS))?.health === 'Ready';
      };
      const areReady = await Promise.all((await listAll(fleet.temporal)).map(({ id }) => pass(id)));
      await sleep(QUIET_MS);
      writes = (await auditedRequests(hub)).slice(before).filter(isWrite).map(describeWrite);
      return writes.length === 0 && areReady.every(Boolean);
    },
    'quiet',
  );
}

/** Every story ends by undoing its changes, so the objects must be what they were before the first fault. */
export async function untilAsBefore(
  observer: Observer,
  before: Map<string, string>,
  patience: Patience,
): Promise<void> {
  const differing = (): string[] => {
    const now = observer.inventory();
    const names = new Set([...before.keys(), ...now.keys()]);
    return [...names].filter((name) => before.get(name) !== now.get(name) && !STAND_IN_LEFTOVER.test(name));
  };
  await patience.until(
    () => `these were as before: ${differing().join(', ')}`,
    () => differing().length === 0,
  );
}
