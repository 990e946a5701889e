import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { registerCluster } from '../../starters/operations/register-cluster.ts';
import { addHiveCluster } from '../hive.ts';
import type { Scene } from './scene.ts';

const OPENSHIFT_LABELS = { vendor: 'OpenShift', openshiftVersion: '4.18.0' };

/** The first cluster arrives as Hive would leave it, and the others as `fleetwright import` would add them. */
export const importScene: Scene = {
  config: ({ hub }) => ({ import: { hubUrl: hub.endpoint.server, postponeDelete: '30s' } }),

  async prepare({ hub, clusters }) {
    for (const [index, { name, endpoint }] of clusters.entries()) {
      const kubeconfig = renderKubeconfig(endpoint);
      if (index === 0)
        await addHiveCluster(hub.client, {
          name,
          kubeconfig,
          labels: { ...OPENSHIFT_LABELS, env: 'canary', role: 'hub' },
        });
      else await registerCluster(hub.client, { name, kubeconfig, labels: { vendor: 'Other', env: 'prod' } });
    }
  },

  play: ({ clusters, reach }) => reach(clusters.map(({ name }) => `import:${name}`)),
};
