import { Option, type Command } from 'commander';
import type { KubeconfigChoice } from '../../../kube/local-kubeconfig.ts';

export type HubOptions = KubeconfigChoice;

export interface OutputOptions {
  output?: 'json' | 'yaml';
}

export function withHub(command: Command, contextFlag = '--context <name>'): Command {
  return command
    .option('--kubeconfig <file>', "the hub's kubeconfig (default: KUBECONFIG, ~/.kube/config, or the pod's account)")
    .option(contextFlag, "the hub's context in it");
}

export function withOutput(command: Command, ...moreFormats: string[]): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'the output format').choices(['json', 'yaml', ...moreFormats]),
  );
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText(
    'after',
    `\nExamples:\n${examples.map((example) => `  fleetwright ${example}`).join('\n')}`,
  );
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
