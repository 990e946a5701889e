import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Sandbox } from '../sandbox/sandbox.ts';
import { untilInterrupted } from '../starters/cli/lifetime.ts';
import { note, print } from '../starters/cli/terminal.ts';
import { brokenBuild } from './broken-builds.ts';
import { Contest } from './contest.ts';
import { INVARIANTS, Violation, type Invariant } from './invariants.ts';

const DIST = fileURLToPath(new URL('..', import.meta.url));
/** A silent watch takes most of a minute to be replaced, and a workflow that kept failing backs off for longer. */
const PATIENCE_MS = 150_000;
const PATIENCE_WITHOUT_FAULTS_MS = 90_000;

function addSeeds(text: string, seeds: number[] = []): number[] {
  const [, first, last = first] = /^(\d{1,6})(?:-(\d{1,6}))?$/.exec(text) ?? [];
  if (!(Number(first) <= Number(last))) throw new InvalidArgumentError('Give a number, or a range such as 1-50.');
  const added = Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index);
  return [...new Set([...seeds, ...added])];
}

const program = new Command('npm run chaos --')
  .argument('<seeds...>', 'numbers, or ranges such as 1-50', addSeeds)
  .option('--no-faults', 'make the same changes, and inject nothing')
  .addOption(
    new Option('--broken <invariants...>', 'expect each to fail on a build with a bug put in').choices([
      ...Object.keys(INVARIANTS),
      'all',
    ]),
  )
  .option('--keep <folder>', "after a failure, copy Fleetwright's log and the hub's audit log here")
  .parse();
const seeds = program.processedArgs[0] as number[];
const options = program.opts<{ faults: boolean; broken?: string[]; keep?: string }>();

/** Returns what ended the run, if anything did. */
async function playSeeds(sandbox: Sandbox, dist: string, hasFaults: boolean): Promise<unknown> {
  const contest = await Contest.begin(sandbox, dist);
  for (const seed of seeds) {
    const startedAt = Date.now();
    try {
      await contest.play(seed, {
        hasFaults,
        patienceMs: hasFaults ? PATIENCE_MS : PATIENCE_WITHOUT_FAULTS_MS,
        onFault: (name) => note(`  ${new Date().toISOString()} ${name}`),
      });
    } catch (error) {
      print(`Seed ${seed} failed. ${error instanceof Violation ? error.message : String((error as Error).stack)}`);
      for (const file of options.keep ? ['fleetwright.log', 'hub/audit.log'] : [])
        await cp(join(sandbox.directory, file), join(options.keep ?? '', `seed-${seed}`, file));
      return error;
    }
    print(`Seed ${seed} passed in ${Math.round((Date.now() - startedAt) / 1000)} s.`);
  }
  return undefined;
}

await untilInterrupted(async ({ cleanups }) => {
  const sabotaged = (options.broken?.includes('all') ? Object.keys(INVARIANTS) : options.broken) as
    Invariant[] | undefined;
  for (const invariant of sabotaged ?? [undefined]) {
    const sandbox = await Sandbox.create(note);
    cleanups.push(() => sandbox.stop());
    const dist = invariant ? await brokenBuild(DIST, sandbox.directory, invariant) : DIST;
    const failure = await playSeeds(sandbox, dist, options.faults && !invariant);
    await sandbox.stop();
    const isAsExpected = invariant ? failure instanceof Violation && failure.invariant === invariant : !failure;
    if (invariant) print(`The check "${invariant}" ${isAsExpected ? 'caught' : 'MISSED'} its bug.`);
    if (!isAsExpected) process.exitCode = 1;
  }
});
process.exit();
