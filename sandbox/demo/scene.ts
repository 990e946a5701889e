import type { KubeObject } from '../../kube/objects.ts';
import type { Fleet } from '../../starters/operations/fleet.ts';
import type { SandboxCluster } from '../cluster.ts';

export interface Stage {
  hub: SandboxCluster;
  clusters: SandboxCluster[];
  /** Aborts when the demo ends; stand-ins run until then. */
  signal: AbortSignal;
}

export interface Performance extends Stage {
  fleet: Fleet;
  /** Waits until each workflow is Ready, or in `phase` if one is given. The demo fails if one never is. */
  reach: (ids: string[], phase?: string) => Promise<void>;
  say: (text: string) => void;
}

/** One family's part in the demo. */
export interface Scene {
  /** The family's section of the config file. */
  config: (stage: Stage) => Record<string, unknown>;
  /** Beside those that every sandbox hub has. */
  hubCrds?: KubeObject[];
  /** Runs before Fleetwright starts. */
  prepare?: (stage: Stage) => Promise<void>;
  /** Resolves when the family has shown what it does. Scenes play side by side. */
  play: (performance: Performance) => Promise<void>;
}
