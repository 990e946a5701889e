import type { Command } from 'commander';
import type { ApplyOptions } from '../commands/apply.ts';
import type { DecisionOptions } from '../commands/deployable-requests.ts';
import type { PlanOptions } from '../commands/plan.ts';
import { collect, withExamples, withHub, withOutput } from './options.ts';

const TARGET = 'a workflow id such as deployable:fleetwright:web';
const FILES = 'a file, a folder, or - for standard input; may be repeated';

function withManifestOptions(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "for Deployables that name none (default: Fleetwright's own)")
    .option('--name <name>', "of the Deployable that holds ordinary manifests (default: the release's or the file's)")
    .option('-l, --selector <labels>', 'the clusters that get ordinary manifests (default: as before, or the hub)')
    .option('--rollout <file>', 'the stages in which ordinary manifests reach them');
}

export function defineDeployableCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    withOutput(withHub(program.command(name))).description(description);
  const withWait = (waiting: Command, until: string): Command =>
    waiting.option('--wait', `wait until ${until}`).option('--timeout <duration>', 'how long to wait', '15m');
  const requests = (): Promise<typeof import('../commands/deployable-requests.ts')> =>
    import('../commands/deployable-requests.ts');

  const apply = command('apply', 'create or update Deployables, or wrap ordinary manifests in one');
  withWait(
    withManifestOptions(apply.requiredOption('-f, --file <path>', FILES, collect)),
    'it is ready everywhere',
  ).action(async (options: ApplyOptions) => (await import('../commands/apply.ts')).apply(options));
  withExamples(
    apply,
    'apply -f web.yaml --wait',
    'apply -f manifests/ --name web --selector env=prod --rollout stages.yaml',
  );

  const plan = command('plan', 'show targets, stages, differences and removals, and write nothing')
    .argument('[target]', "a Deployable's or a provider's workflow id, to plan it as it is on the hub")
    .option('-f, --file <path>', FILES, collect)
    .option('-c, --config <file>', "Fleetwright's config, for a provider, or to plan without a running service");
  withManifestOptions(plan).action(async (target: string | undefined, options: PlanOptions) =>
    target?.startsWith('provider:')
      ? (await import('../commands/plan-provider.ts')).planProvider(target, options)
      : (await import('../commands/plan.ts')).plan(target, options),
  );
  withExamples(
    plan,
    'plan -f web.yaml',
    'plan deployable:fleetwright:web -o json',
    'plan provider:infrastructure-aws -c fleetwright.yaml',
  );

  const remove = command('delete', 'delete a Deployable and its objects, after showing the extent')
    .argument('<target>', TARGET)
    .option('-y, --yes', 'do not ask first');
  withWait(remove, 'its objects are gone').action(async (target: string, options: DecisionOptions) =>
    (await requests()).remove(target, options),
  );
  withExamples(remove, 'delete deployable:fleetwright:web --wait');

  const approve = command('approve', "let a revision's next stage, or a held removal, go ahead")
    .argument('<target>', TARGET)
    .argument('<revision>', 'the revision or removal, as `fleetwright status` names it')
    .option('--retry', 'roll out a barred revision again')
    .action(async (target: string, revision: string, options: DecisionOptions) =>
      (await requests()).approve(target, revision, options),
    );
  withExamples(
    approve,
    'approve deployable:fleetwright:web 3f9a1c07be',
    'approve deployable:fleetwright:web removal-52d0c1e7aa',
  );

  const rollback = command('rollback', 'bar the current revision, and return to a good one')
    .argument('<target>', TARGET)
    .argument('[revision]', 'the revision to return to (default: the last good one)')
    .action(async (target: string, revision: string | undefined, options: DecisionOptions) =>
      (await requests()).rollback(target, revision, options),
    );
  withExamples(rollback, 'rollback deployable:fleetwright:web 8c41d2a9f0');
}
