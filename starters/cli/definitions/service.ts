import { Option, type Command } from 'commander';
import type { DemoOptions } from '../commands/demo.ts';
import type { DoctorOptions } from '../commands/doctor.ts';
import type { RunOptions } from '../commands/run.ts';
import { withExamples, withHub, withOutput } from './options.ts';

export function defineServiceCommands(program: Command): void {
  program
    .command('demo')
    .description('run a hub, two clusters and Temporal on this machine, and put them to work')
    .option('--exit', 'stop once the fleet has settled; fail if it does not')
    .action(async (options: DemoOptions) => (await import('../commands/demo.ts')).demo(options));

  const doctor = withOutput(withHub(program.command('doctor')))
    .description("check the config, the hub's APIs, permissions, Temporal and competing controllers")
    .requiredOption('-c, --config <file>', 'the config file')
    .option('--as <user>', 'check as this user, such as the account that Fleetwright will run as')
    .action(async (options: DoctorOptions) => (await import('../commands/doctor.ts')).doctor(options));
  withExamples(
    doctor,
    'doctor --config fleetwright.yaml',
    'doctor -c fleetwright.yaml --as system:serviceaccount:fleetwright:fleetwright',
  );

  const run = withOutput(withHub(program.command('run')))
    .description('run the watcher, the worker and the REST API')
    .requiredOption('-c, --config <file>', 'the config file')
    .option('--dry-run', 'write nothing to any cluster; report what would change, and exit')
    .option('--probes <host:port>', 'where to serve the probes and metrics if the api role is left out')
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
    .action(async (options: RunOptions) =>
      options.dryRun
        ? (await import('../commands/dry-run.ts')).dryRun(options)
        : (await import('../commands/run.ts')).run(options),
    );
  withExamples(
    run,
    'run --config fleetwright.yaml',
    'run --config fleetwright.yaml --dry-run',
    'run --config fleetwright.yaml --roles worker   # with TEMPORAL_ADDRESS set',
  );
}
