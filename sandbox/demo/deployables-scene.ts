import { stringify } from 'yaml';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { ROLLOUT_ANNOTATION } from '../../activities/deployables/names.ts';
import { Deployment } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { putDeployable } from '../../starters/operations/deployables.ts';
import type { Scene } from './scene.ts';

const ID = 'deployable:fleetwright:web';

const STAGES = [
  { name: 'canary', selector: { matchLabels: { env: 'canary' } }, soak: '1s' },
  { name: 'prod', selector: { matchLabels: { env: 'prod' } } },
];

export function sampleDeployment(name: string, image: string): KubeObject {
  const labels = { app: name };
  const pod = { metadata: { labels }, spec: { containers: [{ name: 'web', image }] } };
  return { ...Deployment.named(name, 'shop'), spec: { replicas: 2, selector: { matchLabels: labels }, template: pod } };
}

function web(image: string, progressDeadline = '2m'): Deployable {
  const rollout = stringify({ stages: STAGES, progressDeadline });
  return {
    ...Deployable.named('web', 'fleetwright', { annotations: { [ROLLOUT_ANNOTATION]: rollout } }),
    spec: {
      template: sampleDeployment('web', image),
      placement: { clusterSelector: {} },
    },
  };
}

/** A good revision passes both stages. A bad one fails on the canary, is rolled back, and is then reverted by its author. */
export const deployablesScene: Scene = {
  config: () => ({ deployables: {} }),

  async play({ hub, clusters, reach, say }) {
    await reach(clusters.map(({ name }) => `import:${name}`));
    await putDeployable(hub.client, web('example.com/web:1'));
    await reach([ID]);
    say(`${ID}: web:1 is ready on the canary and in prod. Now a revision that never becomes ready…`);

    await putDeployable(hub.client, web('example.com/web:2-broken', '4s'));
    await reach([ID], 'RolledBack');
    say(`${ID}: web:2-broken failed on the canary, which is back on web:1. Prod never saw it.`);

    await putDeployable(hub.client, web('example.com/web:1'));
    await reach([ID]);
  },
};
