import type { Condition } from '../../kube/conditions.ts';
import { defineKind, groupOf } from '../../kube/kinds.ts';
import type { KubeObject, StringMap } from '../../kube/objects.ts';

export interface MultiClusterObservability extends KubeObject {
  spec?: {
    observabilityAddonSpec?: { enableMetrics?: boolean };
    nodeSelector?: StringMap;
    tolerations?: Record<string, unknown>[];
    advanced?: { customObservabilityHubURL?: string };
  };
}

export interface ObservabilityAddon extends KubeObject {
  status?: { conditions?: Condition[] };
}

export interface ConfigReference {
  name: string;
  namespace?: string;
}

interface ConfigType {
  group?: string;
  resource?: string;
}

export interface AddOn extends KubeObject {
  spec?: { installNamespace?: string; configs?: (ConfigType & ConfigReference)[] };
  status?: { conditions?: Condition[]; addOnMeta?: { displayName?: string }; registrations?: object[] };
}

export interface ClusterManagementAddOn extends KubeObject {
  spec?: {
    addOnConfiguration?: { crdName?: string };
    supportedConfigs?: (ConfigType & { defaultConfig?: ConfigReference })[];
  };
}

export interface MultiClusterHub extends KubeObject {
  status?: { currentVersion?: string; desiredVersion?: string };
}

export interface IngressController extends KubeObject {
  spec?: { defaultCertificate?: { name?: string } };
  status?: { domain?: string };
}

export interface Route extends KubeObject {
  spec?: { host?: string };
}

export const OBSERVABILITY_GROUP = 'observability.open-cluster-management.io';
export const ADDON_GROUP = 'addon.open-cluster-management.io';

export const MultiClusterObservability = defineKind<MultiClusterObservability>(
  `${OBSERVABILITY_GROUP}/v1beta2`,
  'MultiClusterObservability',
  'multiclusterobservabilities',
  'Cluster',
);
export const ObservabilityAddon = defineKind<ObservabilityAddon>(
  `${OBSERVABILITY_GROUP}/v1beta1`,
  'ObservabilityAddon',
  'observabilityaddons',
  'Namespaced',
);
export const ClusterManagementAddOn = defineKind<ClusterManagementAddOn>(
  `${ADDON_GROUP}/v1alpha1`,
  'ClusterManagementAddOn',
  'clustermanagementaddons',
  'Cluster',
);
export const AddOnDeploymentConfig = defineKind(
  `${ADDON_GROUP}/v1alpha1`,
  'AddOnDeploymentConfig',
  'addondeploymentconfigs',
  'Namespaced',
);
export const MultiClusterHub = defineKind<MultiClusterHub>(
  'operator.open-cluster-management.io/v1',
  'MultiClusterHub',
  'multiclusterhubs',
  'Namespaced',
);
export const IngressController = defineKind<IngressController>(
  'operator.openshift.io/v1',
  'IngressController',
  'ingresscontrollers',
  'Namespaced',
);
export const Route = defineKind<Route>('route.openshift.io/v1', 'Route', 'routes', 'Namespaced');
export const Service = defineKind('v1', 'Service', 'services', 'Namespaced');
export const StatefulSet = defineKind('apps/v1', 'StatefulSet', 'statefulsets', 'Namespaced');

export const crdNameOf = (kind: typeof Service): string => `${kind.plural}.${groupOf(kind)}`;
