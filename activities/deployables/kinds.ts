import { minimalCrd } from '../../kube/crd.ts';
import { defineKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { LabelSelector } from '../../kube/selectors.ts';

export interface UnitStatus {
  phase: string;
  reason?: string;
  message?: string;
  lastUpdateTime?: string;
  resourceStatus?: unknown;
}

export interface DeployableStatus extends UnitStatus {
  targetClusters?: Record<string, UnitStatus>;
}

export interface Deployable extends KubeObject {
  /** Unchecked until `specOf` has parsed it. */
  spec?: Record<string, unknown>;
  status?: DeployableStatus;
}

export interface Subscription extends KubeObject {
  status?: { statuses?: Record<string, { packages?: Record<string, UnitStatus> } | undefined> };
}

export interface Decided extends KubeObject {
  status?: { decisions?: { clusterName?: string }[] | null };
}

export interface Placement extends KubeObject {
  status?: { numberOfSelectedClusters?: number };
}

export interface ManagedClusterSet extends KubeObject {
  spec?: { clusterSelector?: { selectorType?: string; labelSelector?: LabelSelector } };
}

export interface ManagedClusterSetBinding extends KubeObject {
  spec?: { clusterSet?: string };
}

export const APPS_GROUP = 'apps.open-cluster-management.io';
const APPS = `${APPS_GROUP}/v1`;
const PLACEMENTS = 'cluster.open-cluster-management.io/v1beta1';
const SETS = 'cluster.open-cluster-management.io/v1beta2';

export const Deployable = defineKind<Deployable>(APPS, 'Deployable', 'deployables', 'Namespaced');
export const Subscription = defineKind<Subscription>(APPS, 'Subscription', 'subscriptions', 'Namespaced');
export const PlacementRule = defineKind<Decided>(APPS, 'PlacementRule', 'placementrules', 'Namespaced');
export const Placement = defineKind<Placement>(PLACEMENTS, 'Placement', 'placements', 'Namespaced');
export const PlacementDecision = defineKind<Decided>(
  PLACEMENTS,
  'PlacementDecision',
  'placementdecisions',
  'Namespaced',
);
export const ManagedClusterSet = defineKind<ManagedClusterSet>(
  SETS,
  'ManagedClusterSet',
  'managedclustersets',
  'Cluster',
);
export const ManagedClusterSetBinding = defineKind<ManagedClusterSetBinding>(
  SETS,
  'ManagedClusterSetBinding',
  'managedclustersetbindings',
  'Namespaced',
);

export const DEPLOYABLE_CRD = minimalCrd(Deployable);
