#!/usr/bin/env node
import { Command } from 'commander';
import { defineClusterCommands } from './definitions/clusters.ts';
import { defineProviderCommands } from './definitions/providers.ts';
import { defineDeployableCommands } from './definitions/deployables.ts';
import { defineServiceCommands } from './definitions/service.ts';
import { defineWorkflowCommands } from './definitions/workflows.ts';

// Commands import their code only when they run, which keeps --help instant.
const program = new Command('fleetwright')
  .description('Runs the life cycle of an Open Cluster Management fleet as durable Temporal workflows.')
  .showHelpAfterError('(add --help for usage)')
  .addHelpText(
    'after',
    '\nThe hub is found as kubectl finds it, and Temporal through TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE.',
  );

for (const define of [
  defineServiceCommands,
  defineWorkflowCommands,
  defineClusterCommands,
  defineProviderCommands,
  defineDeployableCommands,
])
  define(program);

// A closed pipe, as after `| head`, is not a failure.
process.stdout.on('error', () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  const { printError } = await import('./errors.ts');
  printError(error);
  process.exitCode = 1;
}
// Libraries keep idle connections open; output is flushed first, since a pipe takes it asynchronously.
process.stdout.write('', () => process.exit());
