import { FAMILY, GLOBAL_KEY, HUB_KEY } from '../../activities/observability/names.ts';
import {
  OBSERVABILITY_CRDS,
  standInForObservabilityAgent,
  supplyObservabilityInputs,
} from '../stand-ins/observability.ts';
import type { Scene } from './scene.ts';

/** Each cluster gets the add-on in its own flavour as soon as it has joined, and the hub gets its own agent. */
export const observabilityScene: Scene = {
  config: () => ({ observability: {} }),
  hubCrds: OBSERVABILITY_CRDS,

  async prepare({ hub, clusters, signal }) {
    await supplyObservabilityInputs(hub.client);
    for (const { name, client } of clusters) standInForObservabilityAgent(hub.client, name, client, signal);
  },

  play: ({ clusters, reach }) =>
    reach([GLOBAL_KEY, HUB_KEY, ...clusters.map(({ name }) => name)].map((key) => `${FAMILY}:${key}`)),
};
