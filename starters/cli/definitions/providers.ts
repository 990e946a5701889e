import { Option, type Command } from 'commander';
import type { LoadProviderOptions } from '../commands/load-provider.ts';
import { withExamples, withHub, withOutput } from './options.ts';

export function defineProviderCommands(program: Command): void {
  const load = withOutput(withHub(program.command('load-provider')))
    .description("load a Cluster API provider's release as a transport ConfigMap, which starts its rollout")
    .argument('<file>', "the release's *-components.yaml")
    .option('--metadata <file>', "the release's metadata.yaml, to have its contract checked")
    .option('--provider <type-name>', 'such as infrastructure-aws (default: from the labels in the file)')
    .option('--provider-version <version>', "such as v2.9.2 (default: the tag of the manager's image)")
    .option('-c, --config <file>', "Fleetwright's config file, for providers.namespace")
    .addOption(
      new Option('-n, --namespace <name>', 'instead of the default, openshift-cluster-api').conflicts('config'),
    )
    .option('--replace', "replace the provider's ConfigMaps even if this command did not make them")
    .option('--plan', 'show what the release would change, and load nothing; needs --config')
    .addOption(new Option('--print', 'print the ConfigMap, and load nothing').conflicts(['plan', 'replace']))
    .action(async (file: string, options: LoadProviderOptions) =>
      (await import('../commands/load-provider.ts')).loadProvider(file, options),
    );
  withExamples(
    load,
    'load-provider core-components.yaml --metadata metadata.yaml -c fleetwright.yaml',
    'load-provider infrastructure-components.yaml -c fleetwright.yaml --plan',
  );
}
