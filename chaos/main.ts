import { Command } from 'commander';
import { Sandbox } from '../sandbox/sandbox.ts';
import { describeError } from '../starters/cli/errors.ts';
import { untilInterrupted } from '../starters/cli/lifetime.ts';
import { note, print } from '../starters/cli/terminal.ts';
import { differences, runSeed, type Ending } from './run.ts';

const program = new Command('npm run chaos --').argument('[seeds...]', 'whole numbers above 0', ['1']).parse();
const seeds = (program.processedArgs[0] as string[]).map(Number);

await untilInterrupted(async ({ cleanups }) => {
  let reference: Ending | undefined;
  for (const seed of [0, ...seeds]) {
    const sandbox = await Sandbox.create(note);
    cleanups.push(() => sandbox.stop());
    let violations;
    try {
      const ending = await runSeed(sandbox, seed, (fault) => note(`  seed ${seed}: ${fault}`));
      reference ??= ending;
      violations = [...ending.violations, ...differences(ending, reference)];
    } catch (error) {
      violations = [describeError(error)];
    }
    await sandbox.stop();
    print(
      [
        `${seed === 0 ? 'The run without faults' : `Seed ${seed}`} ${violations.length > 0 ? 'FAILED' : 'passed'}`,
        ...violations,
      ].join('\n  '),
    );
    if (violations.length > 0) process.exitCode = 1;
    if (!reference) return;
  }
});
process.exit();
