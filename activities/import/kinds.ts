import { defineKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';

export interface ClusterDeployment extends KubeObject {
  spec?: {
    installed?: boolean;
    clusterPoolRef?: { claimedTimestamp?: string };
    platform?: { agentBareMetal?: object };
    clusterMetadata?: { adminKubeconfigSecretRef?: { name?: string } };
  };
}

export interface Klusterlet extends KubeObject {
  spec?: { clusterName?: string; namespace?: string; [field: string]: unknown };
}

export interface KlusterletConfig extends KubeObject {
  spec?: { hubKubeAPIServerConfig?: { url?: string }; registrationDriver?: { authType?: string } };
}

export interface ApiServerConfig extends KubeObject {
  spec?: { servingCerts?: { namedCertificates?: { names?: string[]; servingCertificate: { name: string } }[] } };
}

export const ClusterDeployment = defineKind<ClusterDeployment>(
  'hive.openshift.io/v1',
  'ClusterDeployment',
  'clusterdeployments',
  'Namespaced',
);
export const Klusterlet = defineKind<Klusterlet>(
  'operator.open-cluster-management.io/v1',
  'Klusterlet',
  'klusterlets',
  'Cluster',
);
export const KlusterletConfig = defineKind<KlusterletConfig>(
  'config.open-cluster-management.io/v1alpha1',
  'KlusterletConfig',
  'klusterletconfigs',
  'Cluster',
);
export const ApiServerConfig = defineKind<ApiServerConfig>(
  'config.openshift.io/v1',
  'APIServer',
  'apiservers',
  'Cluster',
);
export const MultiClusterEngine = defineKind(
  'multicluster.openshift.io/v1',
  'MultiClusterEngine',
  'multiclusterengines',
  'Cluster',
);
