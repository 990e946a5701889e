import { ManagedCluster } from '../../activities/shared/ocm.ts';
import type { KubeClient } from '../../kube/client.ts';
import { parseSelector } from '../../kube/selectors.ts';

/** The names of the ManagedClusters that a `-l` selector matches. */
export async function clustersMatching(hub: KubeClient, labelSelector: string): Promise<Set<string>> {
  const isAll = !parseSelector(labelSelector).matchExpressions?.length;
  const clusters = await hub.list(ManagedCluster, {
    labelSelector: isAll ? undefined : labelSelector,
    metadataOnly: true,
  });
  return new Set(clusters.map(({ metadata }) => metadata.name));
}
