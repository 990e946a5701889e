import { stringify } from 'yaml';
import { namespaceSchema } from '../../../activities/providers/config.ts';
import { DEFAULT_NAMESPACE, FAMILY, keyOf } from '../../../activities/providers/names.ts';
import { readUserFile } from '../../../kube/files.ts';
import { describeObject } from '../../../kube/objects.ts';
import { validate } from '../../../kube/validation.ts';
import { storeTransport, transportOf } from '../../operations/load-release.ts';
import { connectHub } from '../connect.ts';
import { note, printResult } from '../terminal.ts';
import { loadProvidersConfig, planProvider, type PlanProviderOptions } from './plan-provider.ts';

export interface LoadProviderOptions extends PlanProviderOptions {
  metadata?: string;
  provider?: string;
  providerVersion?: string;
  namespace?: string;
  replace?: boolean;
  plan?: boolean;
  print?: boolean;
}

async function namespaceOf({ config, namespace = DEFAULT_NAMESPACE }: LoadProviderOptions): Promise<string> {
  if (config !== undefined) return (await loadProvidersConfig(config)).config.namespace;
  return validate(namespaceSchema, namespace, { reason: 'Invalid option', source: '--namespace' });
}

export async function loadProvider(file: string, options: LoadProviderOptions): Promise<void> {
  const { metadata, provider: key, providerVersion } = options;
  const release = {
    components: await readUserFile(file),
    source: file,
    metadata: metadata === undefined ? undefined : { text: await readUserFile(metadata), source: metadata },
    key,
    version: providerVersion,
  };
  const transport = await transportOf(release, await namespaceOf(options));
  const { configMap, version, variables } = transport;
  const id = `${FAMILY}:${keyOf(transport.provider)}`;
  if (options.plan) return planProvider(id, options, configMap);
  if (options.print) {
    printResult(options, configMap, () => stringify(configMap, { version: '1.1' }).trimEnd());
    return;
  }

  await storeTransport(await connectHub(options), transport, options.replace ?? false);
  const stored = describeObject(configMap);
  printResult(options, { id, version, configMap: stored, variables }, () => `Loaded ${version} as ${stored}`);
  if (variables.length > 0) note(`These variables have no default, and must be configured: ${variables.join(', ')}`);
  note(`Follow its rollout with: fleetwright status ${id}`);
}
