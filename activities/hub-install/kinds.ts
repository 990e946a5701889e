import type { Condition } from '../../kube/conditions.ts';
import { defineKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';

export interface Subscription extends KubeObject {
  spec?: { channel?: string; source?: string; startingCSV?: string; [field: string]: unknown };
  status?: { state?: string; currentCSV?: string; installedCSV?: string; conditions?: Condition[] };
}

export interface MultiClusterHub extends KubeObject {
  spec?: { imagePullSecret?: string; [field: string]: unknown };
  status?: { phase?: string; currentVersion?: string; conditions?: Condition[] };
}

export const OLM_GROUP = 'operators.coreos.com';

export const Subscription = defineKind<Subscription>(
  `${OLM_GROUP}/v1alpha1`,
  'Subscription',
  'subscriptions',
  'Namespaced',
);
export const CatalogSource = defineKind(`${OLM_GROUP}/v1alpha1`, 'CatalogSource', 'catalogsources', 'Namespaced');
export const OperatorGroup = defineKind(`${OLM_GROUP}/v1`, 'OperatorGroup', 'operatorgroups', 'Namespaced');
export const PackageManifest = defineKind(
  `packages.${OLM_GROUP}/v1`,
  'PackageManifest',
  'packagemanifests',
  'Namespaced',
);
export const MultiClusterHub = defineKind<MultiClusterHub>(
  'operator.open-cluster-management.io/v1',
  'MultiClusterHub',
  'multiclusterhubs',
  'Namespaced',
);
