import { Option, type Command } from 'commander';
import type { HistoryOptions } from '../commands/history.ts';
import type { RequestOptions } from '../commands/requests.ts';
import type { StatusOptions } from '../commands/status.ts';
import type { WhyOptions } from '../commands/why.ts';
import { withExamples, withHub, withOutput } from './options.ts';

const TARGET = 'a workflow id such as import:prod-1, or a cluster name';
const SELECTOR = ['-l, --selector <selector>', 'the clusters with these labels, such as env=prod,tier!=edge'] as const;

function defineReadCommands(program: Command): void {
  const status = withOutput(withHub(program.command('status')), 'wide')
    .description('list the workflows, or show one in full')
    .argument('[target]', TARGET)
    .option(...SELECTOR)
    .option('--family <name>', 'only this family')
    .addOption(new Option('--health <health>', 'only this health').choices(['Progressing', 'Ready', 'Stuck', 'Paused']))
    .option('--phase <phase>', 'only this phase')
    .option('--cause <cause>', 'only this cause')
    .option('-w, --watch', 'keep showing changes; with --exit-code, until nothing is progressing')
    .option('--exit-code', 'exit with 3 if anything is stuck, else with 2 if anything is progressing')
    .action(async (target: string | undefined, options: StatusOptions) =>
      (await import('../commands/status.ts')).status(target, options),
    );
  withExamples(
    status,
    'status -l env=prod -o wide',
    'status prod-1 -o json',
    'status --family import --watch --exit-code',
  );

  const why = withOutput(program.command('why'))
    .description('explain what is holding a workflow, or the whole fleet grouped by cause')
    .argument('[target]', TARGET)
    .option('--family <name>', 'only this family')
    .option('--exit-code', 'exit with 3 if anything is stuck')
    .action(async (target: string | undefined, options: WhyOptions) =>
      (await import('../commands/why.ts')).why(target, options),
    );
  withExamples(why, 'why', 'why prod-1');

  const history = withOutput(withHub(program.command('history')), 'jsonl')
    .description('show who paused, resumed, approved, rolled back or detached what')
    .argument('[target]', TARGET)
    .action(async (target: string | undefined, options: HistoryOptions) =>
      (await import('../commands/history.ts')).history(target, options),
    );
  withExamples(history, 'history prod-1', 'history -o jsonl > history.jsonl');
}

function defineRequestCommands(program: Command): void {
  const request = (name: 'pause' | 'resume' | 'detach' | 'wake', description: string): Command =>
    withOutput(withHub(program.command(name)))
      .description(description)
      .argument('[target]', TARGET)
      .option(...SELECTOR)
      .option('--family <name>', "only this family's workflow for each cluster")
      .action(async (target: string | undefined, options: RequestOptions) =>
        (await import('../commands/requests.ts'))[name](target, options),
      );

  const pause = request('pause', "hold every write and delete of a workflow, or of all of a cluster's")
    .option('--reason <text>', 'why, for whoever finds it paused')
    .option('--until <when>', 'lift the pause at a time (2030-01-31T12:00:00Z) or after a duration (2h)');
  withExamples(pause, 'pause prod-1 --reason "network maintenance" --until 2h', 'pause -l env=prod --family import');

  withExamples(request('resume', 'lift a pause'), 'resume prod-1', 'resume -l env=prod --family import');
  request('wake', 'check again now, instead of at the next retry');

  const detach = request('detach', 'remove a cluster from the hub, or stop one workflow managing what it does')
    .option('--force', "do not wait for the cluster's agent or for anyone's finalizers")
    .option('--purge', 'also remove the objects that Deployables put on the cluster')
    .option('-y, --yes', 'do not ask first')
    .option('--wait', 'wait until it has finished')
    .option('--timeout <duration>', 'how long to wait', '15m');
  withExamples(detach, 'detach prod-1 --wait', 'detach dead-cluster --force --yes', 'detach -l env=retired');
}

export function defineWorkflowCommands(program: Command): void {
  defineReadCommands(program);
  defineRequestCommands(program);
}
