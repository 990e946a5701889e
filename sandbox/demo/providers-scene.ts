import { CORE, FAMILY, keyOf, type Provider } from '../../activities/providers/names.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Problem } from '../../kube/problem.ts';
import { storeTransport, transportOf } from '../../starters/operations/load-release.ts';
import { componentsOf, sampleProvider } from './sample-provider.ts';
import type { Scene } from './scene.ts';

const NAMESPACE = 'capi-providers';
const SANDBOX: Provider = { type: 'infrastructure', name: 'sandbox' };
const UPGRADE_TIMEOUT_MS = 120_000;

const idOf = (provider: Provider): string => `${FAMILY}:${keyOf(provider)}`;

async function load(hub: KubeClient, provider: Provider, version: string): Promise<void> {
  const release = { components: componentsOf(sampleProvider(provider, version)), source: keyOf(provider) };
  await storeTransport(hub, await transportOf(release, NAMESPACE), false);
}

/** Installs a core and an infrastructure provider, in that order, and then upgrades the second. */
export const providersScene: Scene = {
  config: () => ({
    providers: { namespace: NAMESPACE, infrastructure: [SANDBOX.name], variables: { SAMPLE_LOG_LEVEL: '2' } },
  }),

  async prepare({ hub }) {
    for (const provider of [CORE, SANDBOX]) await load(hub.client, provider, 'v1.0.0');
  },

  async play({ hub, fleet, reach, say }) {
    const id = idOf(SANDBOX);
    await reach([idOf(CORE), id]);
    say(`Upgrading ${id} from v1.0.0 to v1.1.0…`);
    await load(hub.client, SANDBOX, 'v1.1.0');
    const status = await fleet.waitFor(id, ({ facts }) => facts?.version === 'v1.1.0', UPGRADE_TIMEOUT_MS);
    if (status?.facts?.version !== 'v1.1.0') throw new Problem('The fleet did not settle', `${id} was not upgraded`);
    await reach([id]);
  },
};
