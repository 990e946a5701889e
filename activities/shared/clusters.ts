import { isDeleting } from '../../kube/objects.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import type { Dependencies } from './dependencies.ts';
import { ManagedCluster } from './ocm.ts';
import { detachOf, pauseOf, type Pause } from './requests.ts';

export const AGENT_NAMESPACE_ANNOTATION = 'import.open-cluster-management.io/klusterlet-namespace';

/** Why nothing may be written for a cluster. */
export type Hold = { state: 'gone' } | { state: 'unselected' } | { state: 'paused'; pause: Pause };

/** No family creates anything for such a cluster. */
export function isDetaching(cluster: ManagedCluster): boolean {
  return isDeleting(cluster) || detachOf(cluster.metadata.annotations) !== undefined;
}

export function isLocalCluster(cluster: ManagedCluster): boolean {
  return cluster.metadata.labels?.['local-cluster']?.toLowerCase() === 'true';
}

export function agentNamespaceOf(cluster: ManagedCluster): string {
  return cluster.metadata.annotations?.[AGENT_NAMESPACE_ANNOTATION] ?? 'open-cluster-management-agent';
}

export function holdOf({ clusterSelector }: Dependencies, family: string, cluster: ManagedCluster): Hold | undefined {
  const { name, labels, annotations } = cluster.metadata;
  if (!matchesSelector(clusterSelector, labels)) return { state: 'unselected' };
  const pause = pauseOf(annotations, family, name);
  return pause && { state: 'paused', pause };
}

/** Reads a cluster live. Every step that writes for a cluster begins here, so a pause holds from the next step on. */
export async function openCluster(
  dependencies: Dependencies,
  family: string,
  name: string,
): Promise<Hold | { state: 'open'; cluster: ManagedCluster }> {
  const cluster = await dependencies.hub.get(ManagedCluster.named(name));
  if (!cluster) return { state: 'gone' };
  return holdOf(dependencies, family, cluster) ?? { state: 'open', cluster };
}
