import { CORE, FAMILY, keyOf, type Provider } from '../../activities/providers/names.ts';
import { Problem } from '../../kube/problem.ts';
import { loadSample } from './sample-provider.ts';
import type { Scene } from './scene.ts';

export const NAMESPACE = 'capi-providers';
export const SANDBOX: Provider = { type: 'infrastructure', name: 'sandbox' };
const UPGRADE_TIMEOUT_MS = 120_000;

const idOf = (provider: Provider): string => `${FAMILY}:${keyOf(provider)}`;

/** Installs a core and an infrastructure provider, in that order, and then upgrades the second. */
export const providersScene: Scene = {
  config: () => ({
    providers: { namespace: NAMESPACE, infrastructure: [SANDBOX.name], variables: { SAMPLE_LOG_LEVEL: '2' } },
  }),

  async prepare({ hub }) {
    for (const provider of [CORE, SANDBOX]) await loadSample(hub.client, provider, 'v1.0.0', NAMESPACE);
  },

  async play({ hub, fleet, reach, say }) {
    const id = idOf(SANDBOX);
    await reach([idOf(CORE), id]);
    say(`Upgrading ${id} from v1.0.0 to v1.1.0…`);
    await loadSample(hub.client, SANDBOX, 'v1.1.0', NAMESPACE);
    const status = await fleet.waitFor(id, ({ facts }) => facts?.version === 'v1.1.0', UPGRADE_TIMEOUT_MS);
    if (status?.facts?.version !== 'v1.1.0') throw new Problem('The fleet did not settle', `${id} was not upgraded`);
    await reach([id]);
  },
};
