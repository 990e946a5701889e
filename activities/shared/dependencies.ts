import type { KubeClient } from '../../kube/client.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import { StateStore } from './state-store.ts';

/** What every family is given. */
export interface Dependencies {
  hub: KubeClient;
  store: StateStore;
  /** Fleetwright's own namespace. */
  namespace: string;
  /** The clusters that may be touched. */
  clusterSelector: LabelSelector;
}

export function dependenciesOn(
  hub: KubeClient,
  { namespace, clusterSelector }: Pick<Dependencies, 'namespace' | 'clusterSelector'>,
): Dependencies {
  return { hub, store: new StateStore(hub, namespace), namespace, clusterSelector };
}
