import { ClusterDeployment } from '../activities/import/kinds.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import type { KubeClient } from '../kube/client.ts';
import { Namespace, Secret } from '../kube/kinds.ts';
import { toBase64, type KubeObject, type StringMap } from '../kube/objects.ts';

export interface HiveCluster {
  name: string;
  kubeconfig: string;
  labels?: StringMap;
  annotations?: StringMap;
  /** Overrides for the ClusterDeployment's spec. */
  spec?: object;
}

/** Puts on the hub what Hive leaves once it has installed a cluster, and the ManagedCluster that asks for its import. */
export async function addHiveCluster(
  hub: KubeClient,
  { name, kubeconfig, labels, annotations, spec }: HiveCluster,
  alsoInNamespace: KubeObject[] = [],
): Promise<void> {
  const secretName = `${name}-admin-kubeconfig`;
  await hub.create(Namespace.named(name));
  for (const object of alsoInNamespace) await hub.create(object);
  await hub.create({ ...Secret.named(secretName, name), data: { kubeconfig: toBase64(kubeconfig) } });
  await hub.create({
    ...ClusterDeployment.named(name, name),
    spec: {
      baseDomain: 'example.com',
      clusterName: name,
      platform: { none: {} },
      installed: true,
      clusterMetadata: { clusterID: name, infraID: name, adminKubeconfigSecretRef: { name: secretName } },
      ...spec,
    },
  });
  await hub.create({
    ...ManagedCluster.named(name, undefined, { labels, annotations }),
    spec: { hubAcceptsClient: true },
  });
}
