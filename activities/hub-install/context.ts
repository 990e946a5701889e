import { sharedRead } from '../../kube/shared-read.ts';
import { holdOf, isDetaching, type Hold } from '../shared/clusters.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { readPullSecret } from '../shared/pull-secret.ts';
import type { HubInstallConfig } from './config.ts';
import type { Blueprint } from './manifests.ts';
import { FAMILY } from './names.ts';
import { readOffer, type Offer } from './package.ts';
import { exclusionOf, optOutOf } from './selection.ts';

const SHARED_READ_SPACING_MS = 25;

/** The dependencies, the settings, and the fleet-wide inputs, whose reads concurrent installs share. */
export interface HubInstallContext extends Dependencies {
  config: HubInstallConfig;
  offer: () => Promise<Offer>;
  pullSecret: () => Promise<Blueprint['pullSecret']>;
}

export function createContext(dependencies: Dependencies, config: HubInstallConfig): HubInstallContext {
  const { hub, namespace } = dependencies;
  const { source, pullSecret: name } = config;
  return {
    ...dependencies,
    config,
    offer: sharedRead(() => readOffer(hub, source), SHARED_READ_SPACING_MS),
    pullSecret: name
      ? sharedRead(
          async () => ({ name, credentials: await readPullSecret(hub, name, namespace) }),
          SHARED_READ_SPACING_MS,
        )
      : () => Promise.resolve(undefined),
  };
}

export type Standing =
  | Hold
  | { state: 'excluded'; why: string }
  | { state: 'clusterLeaving' }
  | { state: 'optedOut' }
  | { state: 'selected' };

/** What may be done for a cluster. */
export function standingOf(dependencies: Dependencies, config: HubInstallConfig, cluster: ManagedCluster): Standing {
  const why = exclusionOf(config, cluster);
  if (why) return { state: 'excluded', why };
  const hold = holdOf(dependencies, FAMILY, cluster);
  if (hold) return hold;
  if (isDetaching(cluster)) return { state: 'clusterLeaving' };
  return { state: optOutOf(cluster) ? 'optedOut' : 'selected' };
}
