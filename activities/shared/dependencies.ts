import type { KubeClient } from '../../kube/client.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import type { StateStore } from './state-store.ts';

/** What every family is given. */
export interface Dependencies {
  hub: KubeClient;
  store: StateStore;
  /** Fleetwright's own namespace. */
  namespace: string;
  /** The clusters that may be touched. */
  clusterSelector: LabelSelector;
}
