import { ConfigMap } from '../../kube/kinds.ts';
import { toBase64 } from '../../kube/objects.ts';
import { sharedRead } from '../../kube/shared-read.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { readPullSecret } from '../shared/pull-secret.ts';
import type { ImportConfig } from './config.ts';
import { readHubIdentity, type HubIdentity } from './hub-address.ts';
import { KlusterletConfig, MultiClusterEngine } from './kinds.ts';
import { STRATEGY_CONFIG_MAP } from './names.ts';

const SHARED_READ_SPACING_MS = 100;

/** The dependencies, the settings, and the fleet-wide inputs, whose reads concurrent imports share. */
export interface ImportContext extends Dependencies {
  config: ImportConfig;
  /** False where the hub's own controller makes the import Secret and the klusterlet works. */
  generatesManifests: () => Promise<boolean>;
  keepsSyncing: () => Promise<boolean>;
  hubIdentity: () => Promise<HubIdentity>;
  pullCredentials: () => Promise<string>;
  globalKlusterletConfig: () => Promise<KlusterletConfig | undefined>;
}

export function createImportContext(dependencies: Dependencies, config: ImportConfig): ImportContext {
  const { hub, namespace } = dependencies;
  const { manifests, pullSecret } = config;
  const shared = <T>(read: () => Promise<T>): (() => Promise<T>) => sharedRead(read, SHARED_READ_SPACING_MS);
  return {
    ...dependencies,
    config,
    generatesManifests: manifests
      ? () => Promise.resolve(manifests === 'generate')
      : shared(async () => !(await hub.discovery.find(MultiClusterEngine, { refresh: true }))),
    keepsSyncing: shared(async () => {
      const settings = await hub.get(ConfigMap.named(STRATEGY_CONFIG_MAP, namespace));
      return settings?.data?.autoImportStrategy === 'ImportAndSync';
    }),
    globalKlusterletConfig: shared(() => hub.get(KlusterletConfig.named('global'))),
    hubIdentity: shared(() => readHubIdentity(hub)),
    pullCredentials: pullSecret
      ? shared(() => readPullSecret(hub, pullSecret, namespace))
      : () => Promise.resolve(toBase64('{}')),
  };
}
