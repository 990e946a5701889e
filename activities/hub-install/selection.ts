import { matchesSelector } from '../../kube/selectors.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { detachOf, type Detach } from '../shared/requests.ts';
import type { HubInstallConfig } from './config.ts';
import { OPT_OUT_ANNOTATION } from './names.ts';

/** Why a cluster is not to become a hub, if it is not. */
export function exclusionOf({ clusterSelector }: HubInstallConfig, cluster: ManagedCluster): string | undefined {
  const { name, labels } = cluster.metadata;
  if (!matchesSelector(clusterSelector, labels)) return 'The cluster is outside hubInstall.clusterSelector';
  if (name === 'local-cluster' || isLocalCluster(cluster)) return 'The cluster is the managing hub itself';
  if (labels?.hoh === 'disabled') return 'The cluster has label hoh=disabled';
  return labels?.vendor === 'OpenShift' ? undefined : 'The cluster lacks label vendor=OpenShift';
}

export function optOutOf({ metadata }: ManagedCluster): Detach | undefined {
  return detachOf(metadata.annotations, OPT_OUT_ANNOTATION);
}
