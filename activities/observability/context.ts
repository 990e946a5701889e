import { sharedRead } from '../../kube/shared-read.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import type { ObservabilityConfig } from './config.ts';
import type { DeploymentConfig } from './deployment-config.ts';
import type { FleetInputs } from './fleet-inputs.ts';
import { MultiClusterObservability } from './kinds.ts';
import { DEFAULT_CONFIG_RECORD, INPUTS_RECORD } from './names.ts';
import { chooseSettings } from './settings.ts';

const READ_SPACING_MS = 40;

/** What the global workflow last published. Either part is absent until it has been read without fault once. */
export interface Published {
  inputs?: FleetInputs;
  defaultConfig?: DeploymentConfig;
}

export interface ObservabilityContext extends Dependencies {
  config: ObservabilityConfig;
  /** The MultiClusterObservability in force, read live. */
  settings: () => Promise<MultiClusterObservability | undefined>;
  published: () => Promise<Published>;
}

/** A cluster has to match both the top-level `clusterSelector` and the family's own. */
export function withinScope(dependencies: Dependencies, config: ObservabilityConfig): Dependencies {
  const matchExpressions = [dependencies.clusterSelector, config.clusterSelector].flatMap((selector) => [
    ...Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({
      key,
      operator: 'In' as const,
      values: [value],
    })),
    ...(selector.matchExpressions ?? []),
  ]);
  return { ...dependencies, clusterSelector: { matchExpressions } };
}

export function createContext(dependencies: Dependencies, config: ObservabilityConfig): ObservabilityContext {
  const { hub, store } = dependencies;
  return {
    ...withinScope(dependencies, config),
    config,
    settings: sharedRead(async () => chooseSettings(await hub.list(MultiClusterObservability)), READ_SPACING_MS),
    published: sharedRead(async () => {
      const [inputs, defaultConfig] = await Promise.all([
        store.read<FleetInputs>(INPUTS_RECORD),
        store.read<DeploymentConfig>(DEFAULT_CONFIG_RECORD),
      ]);
      return { inputs, defaultConfig };
    }, READ_SPACING_MS),
  };
}
