import type { KubeClient } from '../../kube/client.ts';
import { edit, metadataPatch, type MapChanges } from '../../kube/edit.ts';
import { isDeleting } from '../../kube/objects.ts';
import { isDetaching } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { hiveGateOf } from './credentials.ts';
import { withDetachTaint } from './detach-taint.ts';
import type { ClusterDeployment } from './kinds.ts';
import {
  CLEANUP_FINALIZER,
  CREATED_VIA_ANNOTATION,
  DISABLE_IMPORT_ANNOTATION,
  IMMEDIATE_IMPORT_ANNOTATION,
  OWN_FINALIZERS,
} from './names.ts';
import { installationOf, INSTALLED_ANNOTATION } from './progress.ts';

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

/** Otherwise the next request would pass for one that is already applied. */
function withoutWithdrawnReimport(cluster: ManagedCluster): MapChanges {
  const { requested, ...installation } = installationOf(cluster) ?? {};
  const isWithdrawn = requested && cluster.metadata.annotations?.[IMMEDIATE_IMPORT_ANNOTATION] !== '';
  return isWithdrawn ? { [INSTALLED_ANNOTATION]: JSON.stringify(installation) } : {};
}

/** Records the cluster's origin and, where the hub objects are ours to remove later, adds the finalizers. */
export function claimCluster(
  hub: KubeClient,
  cluster: ManagedCluster,
  deployment: ClusterDeployment | undefined,
  { generates, makesWorks }: { generates: boolean; makesWorks: boolean },
): Promise<ManagedCluster | undefined> {
  return edit(hub, cluster, (current) => {
    if (isDetaching(current)) return undefined;
    const metadata = metadataPatch(current, {
      annotations: {
        [CREATED_VIA_ANNOTATION]: createdVia(current, deployment, generates) ?? null,
        ...withoutWithdrawnReimport(current),
      },
      ...(generates && {
        labels: { name: current.metadata.name },
        addFinalizers: makesWorks ? OWN_FINALIZERS : [CLEANUP_FINALIZER],
      }),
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
