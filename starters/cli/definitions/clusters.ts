import { Option, type Command } from 'commander';
import type { ImportOptions } from '../commands/import.ts';
import { collect, withExamples, withHub, withOutput } from './options.ts';

export function defineClusterCommands(program: Command): void {
  const command = withOutput(withHub(program.command('import'), '--hub-context <name>'))
    .description('import a cluster, or a file of clusters')
    .argument('[name]', "the cluster's name on the hub")
    .option(
      '--cluster-kubeconfig <file>',
      "the cluster's kubeconfig; its plugins and files are resolved on this machine",
    )
    .option('--context <name>', "the cluster's context in it")
    .option('--label <key=value>', 'a label for the ManagedCluster; may be repeated', collect)
    .addOption(new Option('-f, --file <file>', 'a YAML file of clusters').conflicts(['clusterKubeconfig', 'context']))
    .addOption(
      new Option('--print [part]', 'print the manifests to apply by hand to a cluster that the hub cannot reach')
        .choices(['all', 'crds'])
        .preset('all')
        .conflicts(['file', 'clusterKubeconfig', 'wait', 'output']),
    )
    .option('--reimport', 'apply the agent again even if the cluster is imported')
    .option('--wait', 'wait until imported; fail otherwise')
    .option('--timeout <duration>', 'how long to wait', '10m')
    .action(async (name: string | undefined, options: ImportOptions) =>
      (await import('../commands/import.ts')).importClusters(name, options),
    );
  withExamples(
    command,
    'import prod-1 --cluster-kubeconfig ~/.kube/config --context prod-1 --label env=prod --wait',
    'import --file clusters.yaml --wait',
    'import edge-7 --print > edge-7.yaml',
  );
}
