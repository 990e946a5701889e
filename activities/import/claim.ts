import type { KubeClient } from '../../kube/client.ts';
import { edit, metadataPatch } from '../../kube/edit.ts';
import { isDeleting } from '../../kube/objects.ts';
import { isDetaching } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { hiveGateOf } from './credentials.ts';
import { withDetachTaint } from './detach-taint.ts';
import type { ClusterDeployment } from './kinds.ts';
import { CLEANUP_FINALIZER, CREATED_VIA_ANNOTATION, DISABLE_IMPORT_ANNOTATION, OWN_FINALIZERS } from './names.ts';

const KNOWN_ORIGINS = ['hive', 'assisted-installer', 'discovery', 'hypershift'];

function createdVia(
  cluster: ManagedCluster,
  deployment: ClusterDeployment | undefined,
  generates: boolean,
): string | undefined {
  const { [CREATED_VIA_ANNOTATION]: current, [DISABLE_IMPORT_ANNOTATION]: disabled } =
    cluster.metadata.annotations ?? {};
  if (current === 'discovery') return current;
  if (deployment && disabled === undefined && !hiveGateOf(deployment)) {
    return deployment.spec?.platform?.agentBareMetal ? 'assisted-installer' : 'hive';
  }
  return generates && !KNOWN_ORIGINS.includes(current ?? '') ? 'other' : current;
}

/** Records the cluster's origin and, where the hub objects are ours to remove later, adds the finalizers. */
export function claimCluster(
  hub: KubeClient,
  cluster: ManagedCluster,
  deployment: ClusterDeployment | undefined,
  generates: boolean,
): Promise<ManagedCluster | undefined> {
  return edit(hub, cluster, (current) => {
    if (isDetaching(current)) return undefined;
    const metadata = metadataPatch(current, {
      annotations: { [CREATED_VIA_ANNOTATION]: createdVia(current, deployment, generates) ?? null },
      ...(generates && { labels: { name: current.metadata.name }, addFinalizers: OWN_FINALIZERS }),
    });
    const taint = withDetachTaint(current, false);
    return (metadata ?? taint) && { ...metadata, ...taint };
  });
}

/** Older import controllers left a finalizer on ClusterDeployments. It goes last, after Hive has finished. */
export async function releaseDeployment(hub: KubeClient, deployment: ClusterDeployment | undefined): Promise<void> {
  if (!deployment) return;
  await edit(hub, deployment, (current) =>
    isDeleting(current) && current.metadata.finalizers?.join() === CLEANUP_FINALIZER
      ? { metadata: { finalizers: [] } }
      : undefined,
  );
}
