import { Option, type Command } from 'commander';
import type { DemoOptions } from '../commands/demo.ts';
import type { RunOptions } from '../commands/run.ts';
import { withExamples, withHub } from './options.ts';

export function defineServiceCommands(program: Command): void {
  program
    .command('demo')
    .description('run a hub, two clusters and Temporal on this machine, and put them to work')
    .option('--exit', 'stop once the fleet has settled; fail if it does not')
    .action(async (options: DemoOptions) => (await import('../commands/demo.ts')).demo(options));

  const run = withHub(program.command('run'))
    .description('run the watcher, the worker and the REST API')
    .requiredOption('-c, --config <file>', 'the config file')
    .option('--roles <list>', 'which of watcher, worker and api to run', 'watcher,worker,api')
    .addOption(
      new Option('--log-level <level>', 'the least severe level to log')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .option('--data-dir <folder>', "the embedded Temporal's database folder (default: in your user data folder)")
    .option('--temporal-port <port>', "the embedded Temporal's port", '7233')
    .option('--ui-port <port>', "the embedded Web UI's port", '8233')
    .addOption(new Option('--workflow-bundle <file>').hideHelp())
    .action(async (options: RunOptions) => (await import('../commands/run.ts')).run(options));
  withExamples(
    run,
    'run --config fleetwright.yaml',
    'run --config fleetwright.yaml --roles worker   # with TEMPORAL_ADDRESS set',
  );
}
