import { setTimeout as sleep } from 'node:timers/promises';
import { auditedRequests, isWrite, type AuditedRequest } from '../sandbox/audit.ts';
import type { SignalledRequest } from '../workflows/contract.ts';
import type { Arena } from './arena.ts';
import { FAULTS, type Inject } from './faults.ts';
import { Violation } from './invariants.ts';
import type { Observer } from './observer.ts';
import type { Patience } from './patience.ts';
import type { Random } from './random.ts';

const FAULT_CHANCE = 0.17;
const PAUSE_MS = 2500;

/** What all the users of one seed share. */
export interface Round {
  seed: number;
  arena: Arena;
  observer: Observer;
  patience: Patience;
  /** Credentials that users have put where Fleetwright reads them. */
  secrets: string[];
  /** Resolves when the fault is over. Undefined in a run without faults. */
  inject?: (name: string, inject: Inject, random: Random) => Promise<void>;
}

export type Story = (user: User) => Promise<void>;

export const describeWrite = ({ verb, objectRef = {} }: AuditedRequest): string =>
  `${verb} ${objectRef.resource ?? ''} ${objectRef.namespace ?? ''}/${objectRef.name ?? ''}`;

/** Someone who makes changes and expects results. Each change may set off a fault. */
export class User {
  readonly until: Patience['until'];

  constructor(
    readonly round: Round,
    readonly random: Random,
  ) {
    this.until = round.patience.until.bind(round.patience);
  }

  /** Repeats a write until it succeeds, so it must be safe to repeat. */
  async write(what: string, write: () => Promise<unknown>): Promise<void> {
    this.temptFate();
    await this.until(`the user could ${what}`, () => this.round.arena.turns.add(write).then(() => true));
  }

  /** Lets objects go, waits until `remove` has made them, and then holds them to staying away if `isForGood`. */
  async removing(pattern: RegExp, remove: () => Promise<unknown>, isForGood = true): Promise<void> {
    const { observer } = this.round;
    const forbid = observer.allowRemoval(pattern);
    await remove();
    await this.until(
      () => `${observer.named(pattern).join(', ')} went`,
      () => observer.named(pattern).length === 0,
    );
    forbid();
    if (isForGood) observer.bury(pattern);
  }

  /** Makes a request as the CLI does or by signal, only once, and expects it to be stored. */
  async ask(id: string, request: SignalledRequest, isStored: () => Promise<boolean> | boolean): Promise<void> {
    const { arena, inject } = this.round;
    const what = `the ${request.name} of ${id} was stored`;
    const way = this.random.pick(['CLI', 'CLI', 'CLI', 'signal', 'signal', 'signal', 'signal', 'unheard signal']);
    const random = this.random.fork();
    if (way === 'CLI') {
      await this.write(
        `${request.name} ${id}`,
        async () => (await isStored()) || arena.fleet.request(id, request, 'chaos'),
      );
      await this.until(what, isStored, 'requests');
      return;
    }

    // Until it is stored a signal is only in Temporal, so it has to be sent again if that loses its database.
    let sentTo: number | undefined;
    const send = async (): Promise<void> => {
      const { databases } = arena;
      if (sentTo === databases) return;
      await arena.fleet.temporal.workflow.getHandle(id).signal(request.name, request.payload);
      sentTo = databases;
    };
    const beforeUpgrade: Inject = async ({ replicas }) => {
      await replicas.killAll();
      await send().catch(() => undefined);
      await replicas.upgrade(0);
    };
    if (way === 'signal') this.temptFate();
    else await inject?.('the processes are upgraded while a signal is unhandled', beforeUpgrade, random);
    await this.until(what, async () => (await isStored()) || send().then(() => false), 'requests');
  }

  /** Pauses `target`, gives it something to repair, and checks that none of the writes that it `holds` was made. */
  async whilePaused(target: string, holds: RegExp, meddle: () => Promise<unknown>): Promise<void> {
    const { hub, fleet, turns } = this.round.arena;
    // Its own turn would hold up every other user for as long as a confirmation takes.
    await this.until(`the pause of ${target} was confirmed`, async () => {
      await turns.onIdle();
      return (await fleet.request(target, { name: 'pause' }, 'chaos')).confirmed;
    });
    const confirmedAt = Date.now();
    await meddle();
    await sleep(PAUSE_MS);
    const [write] = (await auditedRequests(hub)).filter(
      (request) =>
        isWrite(request) &&
        Date.parse(request.requestReceivedTimestamp) > confirmedAt &&
        holds.test(describeWrite(request)),
    );
    if (write) throw new Violation('pause', `${describeWrite(write)} at ${write.requestReceivedTimestamp}`);
  }

  /** Checks, for as long as `action` takes, that the start of a deadline stays what it first was. */
  async keepingStart(what: string, readStart: () => Promise<unknown>, action: () => Promise<unknown>): Promise<void> {
    let first: unknown;
    const state = { isOver: false };
    const watching = this.until(`${what} was over`, async () => {
      const start = await readStart();
      if (start !== undefined && start !== (first ??= start))
        throw new Violation('deadlines', `${what} began at ${JSON.stringify(first)}, then at ${JSON.stringify(start)}`);
      return state.isOver;
    });
    await Promise.all([watching, action().then(() => (state.isOver = true))]);
  }

  private temptFate(): void {
    const random = this.random.fork();
    if (!random.chance(FAULT_CHANCE)) return;
    const [name, fault] = random.pick(Object.entries(FAULTS));
    void this.round.inject?.(name, fault, random);
  }
}
