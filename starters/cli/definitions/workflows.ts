import type { Command } from 'commander';
import type { RequestOptions } from '../commands/requests.ts';
import type { StatusOptions } from '../commands/status.ts';
import { withExamples, withHub, withOutput } from './options.ts';

const TARGET = 'a workflow id such as import:prod-1, or a cluster name';

export function defineWorkflowCommands(program: Command): void {
  const status = withOutput(program.command('status'))
    .description('list the workflows, or show what one is doing and why')
    .argument('[target]', TARGET)
    .option('--family <name>', 'only this family')
    .option('--health <health>', 'only Progressing, Ready, Stuck or Paused')
    .option('--phase <phase>', 'only this phase')
    .option('--cause <cause>', 'only this cause')
    .action(async (target: string | undefined, options: StatusOptions) =>
      (await import('../commands/status.ts')).status(target, options),
    );
  withExamples(status, 'status', 'status --health Stuck', 'status prod-1 -o json');

  const request = (name: 'pause' | 'resume' | 'detach' | 'wake', description: string): Command =>
    withOutput(withHub(program.command(name)))
      .description(description)
      .argument('<target>', TARGET)
      .action(async (target: string, options: RequestOptions) =>
        (await import('../commands/requests.ts'))[name](target, options),
      );

  const pause = request('pause', "hold every write and delete of a workflow, or of all of a cluster's")
    .option('--reason <text>', 'why, for whoever finds it paused')
    .option('--until <when>', 'lift the pause at a time (2030-01-31T12:00:00Z) or after a duration (2h)');
  withExamples(pause, 'pause prod-1 --reason "network maintenance" --until 2h', 'pause import:prod-1');

  request('resume', 'lift a pause');
  request('wake', 'check again now, instead of at the next retry');

  const detach = request('detach', 'remove a cluster from the hub, or stop one workflow managing what it does')
    .option('--force', "do not wait for the cluster's agent or for anyone's finalizers")
    .option('--purge', 'also remove the objects that Deployables put on the cluster')
    .option('-y, --yes', 'do not ask first')
    .option('--wait', 'wait until it has finished')
    .option('--timeout <duration>', 'how long to wait', '15m');
  withExamples(detach, 'detach prod-1 --wait', 'detach dead-cluster --force --yes');
}
