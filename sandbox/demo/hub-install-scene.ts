import { standInForHubOperator } from '../stand-ins/hub-operator.ts';
import { PACKAGE_MANIFEST_CRD, publishPackage, standInForOlm } from '../stand-ins/olm.ts';
import type { Scene } from './scene.ts';

const CHANNELS = { 'release-2.13': '2.13.4', 'release-2.14': '2.14.1' };

/** The first cluster becomes a hub on the default channel. Its own catalog also has a newer one to move it to. */
export const hubInstallScene: Scene = {
  config: () => ({ hubInstall: { clusterSelector: { matchLabels: { role: 'hub' } } } }),
  hubCrds: [PACKAGE_MANIFEST_CRD],

  async prepare({ hub, clusters, signal }) {
    await publishPackage(hub.client, CHANNELS);
    for (const { client } of clusters.slice(0, 1)) {
      await standInForOlm(client, { channels: { ...CHANNELS, 'release-2.15': '2.15.0' } }, signal);
      standInForHubOperator(client, {}, signal);
    }
  },

  async play({ clusters, reach, say }) {
    const name = clusters[0]?.name ?? '';
    await reach([`import:${name}`, `hub-install:${name}`]);
    say(`${name} is a hub now; stand-ins played OLM and the hub operator.`);
  },
};
