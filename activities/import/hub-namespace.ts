import { refuseIfDeleting } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { editMetadata, retryOnConflict } from '../../kube/edit.ts';
import { Namespace, Pod, type TypeName } from '../../kube/kinds.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { CLUSTER_NAME_LABEL, ManagedClusterAddOn, ManifestWork, type ManagedCluster } from '../shared/ocm.ts';
import { ClusterDeployment } from './kinds.ts';
import { CLUSTER_NAMESPACE_LABEL } from './names.ts';

/** Set only when Fleetwright creates the namespace: the proof that it was made for this very cluster. */
export const CREATED_FOR_ANNOTATION = 'fleetwright.io/created-for';
const RETAIN_ANNOTATION = 'open-cluster-management.io/retain-namespace';

/** Deleting one of these can destroy a cluster, so every served version of their groups counts. */
const KINDS_THAT_MUST_STAY = [
  ['hive.openshift.io', ClusterDeployment.kind],
  ['agent-install.openshift.io', 'InfraEnv'],
  ['hypershift.openshift.io', 'HostedCluster'],
  ['cluster.x-k8s.io', 'Cluster'],
] as const;

const FINISHED_HOOK_POD = /^(curator-job|prehookjob|posthookjob)/;

export async function ensureHubNamespace(
  hub: KubeClient,
  { metadata: { name, uid = '' } }: ManagedCluster,
): Promise<void> {
  const labels = { [CLUSTER_NAMESPACE_LABEL]: name, [CLUSTER_NAME_LABEL]: name };
  await retryOnConflict(async () => {
    const live = await hub.get(Namespace.named(name));
    if (!live)
      return hub.create(Namespace.named(name, undefined, { labels, annotations: { [CREATED_FOR_ANNOTATION]: uid } }));
    refuseIfDeleting(live);
    return editMetadata(hub, live, { labels });
  });
}

async function servedType(hub: KubeClient, group: string, kind: string): Promise<TypeName | undefined> {
  for (const apiVersion of await hub.discovery.versionsOf(group)) {
    const resource = await hub.discovery.find({ apiVersion, kind });
    if (resource) return resource;
  }
  return undefined;
}

async function occupantOf(hub: KubeClient, namespace: string): Promise<KubeObject | undefined> {
  const guarded = await Promise.all(KINDS_THAT_MUST_STAY.map(([group, kind]) => servedType(hub, group, kind)));
  const types = [...guarded.filter((type) => type !== undefined), ManagedClusterAddOn, ManifestWork];
  const [pods, ...others] = await Promise.all([
    hub.list(Pod, { namespace }),
    ...types.map((type) => hub.list(type, { namespace, metadataOnly: true })),
  ]);
  return (
    others.flat()[0] ??
    pods.find((pod) => pod.status?.phase === 'Running' || !FINISHED_HOOK_POD.test(pod.metadata.name))
  );
}

/** Deletes a detached cluster's namespace if that is provably safe. Otherwise returns why it was kept. */
export function removeHubNamespace(hub: KubeClient, name: string, clusterUid: string): Promise<string | undefined> {
  return retryOnConflict(async () => {
    const live = await hub.get(Namespace.named(name));
    if (!live || isDeleting(live)) return undefined;
    const annotations = live.metadata.annotations ?? {};
    if (annotations[CREATED_FOR_ANNOTATION] !== clusterUid) return 'Fleetwright did not create it for this cluster';
    if (RETAIN_ANNOTATION in annotations) return `it has annotation ${RETAIN_ANNOTATION}`;
    const occupant = await occupantOf(hub, name);
    if (occupant) return `it holds ${describeObject(occupant)}`;
    await hub.delete(live, { unchanged: true });
    return undefined;
  });
}
