import { ManagedCluster } from '../../activities/shared/ocm.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Problem } from '../../kube/problem.ts';
import { parseSelector } from '../../kube/selectors.ts';

/** The names of the ManagedClusters that a `-l` selector matches. */
export async function clustersMatching(hub: KubeClient, labelSelector: string): Promise<Set<string>> {
  // An unset shell variable must not come to mean the whole fleet.
  if (!parseSelector(labelSelector).matchExpressions?.length) {
    throw new Problem('Invalid selector', 'the selector is empty', {
      nextAction: 'To select every imported cluster, use -l name.',
    });
  }
  return new Set(
    (await hub.list(ManagedCluster, { labelSelector, metadataOnly: true })).map(({ metadata }) => metadata.name),
  );
}
