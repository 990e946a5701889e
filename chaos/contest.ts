import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { buildArena, type Arena } from './arena.ts';
import { checkForLeaks } from './leaks.ts';
import { FOREIGN, Observer } from './observer.ts';
import { Patience } from './patience.ts';
import { Random } from './random.ts';
import { untilAsBefore, untilQuiet, untilReady } from './settling.ts';
import { guestStory } from './stories/guest.ts';
import { hubInstallStory } from './stories/hub-install.ts';
import { localStory } from './stories/local.ts';
import { observabilityStory } from './stories/observability.ts';
import { providerStory } from './stories/provider.ts';
import { rolloutStory } from './stories/rollout.ts';
import { User, type Round } from './user.ts';

const STORIES = [guestStory, rolloutStory, localStory, observabilityStory, providerStory, hubInstallStory];
const SET_UP_PATIENCE_MS = 180_000;
/** Spreads the faults over the steps that a change sets off. */
const MAX_FAULT_DELAY_MS = 500;

export interface SeedOptions {
  hasFaults: boolean;
  /** How long after the last fault anything may take. */
  patienceMs: number;
  onFault: (name: string) => void;
}

/** Plays seeds one after another on one fleet. Each starts from, and must return to, the state of a fault-free start. */
export class Contest {
  private constructor(
    private readonly arena: Arena,
    private readonly observer: Observer,
    private readonly atRest: Map<string, string>,
  ) {}

  static async begin(sandbox: Sandbox, dist: string): Promise<Contest> {
    const arena = await buildArena(sandbox, dist);
    for (const { client } of [arena.hub, arena.east, arena.west]) await client.create(FOREIGN);
    const patience = new Patience(SET_UP_PATIENCE_MS);
    await untilReady(arena, patience);
    await sleep(2000); // The agents' last writes.
    const observer = new Observer(arena);
    await observer.synced;
    return new Contest(arena, observer, observer.inventory());
  }

  /** Rejects with the first violation. The contest is then over. */
  async play(seed: number, { hasFaults, patienceMs, onFault }: SeedOptions): Promise<void> {
    const { arena, observer } = this;
    const patience = new Patience(patienceMs);
    const faults = new PQueue({ concurrency: 1 });
    let fail: (error: unknown) => void = () => undefined;
    const failed = new Promise<never>((_, reject) => (fail = reject));
    observer.onViolation = fail;
    const inject: Round['inject'] = (name, fault, random) =>
      faults
        .add(async () => {
          await sleep(random.below(MAX_FAULT_DELAY_MS));
          onFault(name);
          await patience.during(fault(arena, random, observer));
        })
        .catch(fail);
    const round: Round = { seed, arena, observer, patience, secrets: [], inject: hasFaults ? inject : undefined };
    try {
      await Promise.race([this.playStories(round, faults), failed]);
    } finally {
      patience.end();
      faults.clear();
      await faults.onIdle();
    }
  }

  private async playStories(round: Round, faults: PQueue): Promise<void> {
    const { arena, observer, patience } = round;
    const startedAt = new Date();
    const random = new Random(round.seed);
    await Promise.all(STORIES.map((story) => story(new User(round, random.fork()))));
    await faults.onIdle();

    await untilReady(arena, patience);
    await untilAsBefore(observer, this.atRest, patience);
    await untilQuiet(arena, patience);
    await patience.until('everything could be searched for secrets', () => checkForLeaks(round, startedAt));
  }
}
