import type { Condition } from '../../kube/conditions.ts';
import { defineKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';

export interface ManagedCluster extends KubeObject {
  spec?: {
    hubAcceptsClient?: boolean;
    leaseDurationSeconds?: number;
    taints?: { key: string; value?: string; effect: string }[];
    managedClusterClientConfigs?: { url: string; caBundle?: string }[];
  };
  status?: { conditions?: Condition[]; version?: { kubernetes?: string } };
}

export interface ResourceIdentifier {
  group?: string;
  resource: string;
  name: string;
  namespace?: string;
}

export interface ManifestConfig {
  resourceIdentifier: ResourceIdentifier;
  updateStrategy?: {
    type: 'Update' | 'CreateOnly' | 'ServerSideApply' | 'ReadOnly';
    serverSideApply?: { force?: boolean; fieldManager?: string };
  };
  feedbackRules?: { type: 'JSONPaths' | 'WellKnownStatus'; jsonPaths?: { name: string; path: string }[] }[];
}

export interface ManifestStatus {
  resourceMeta: ResourceIdentifier & { ordinal?: number; version?: string; kind?: string };
  conditions?: Condition[];
  statusFeedback?: {
    values?: {
      name: string;
      fieldValue: { type: string; string?: string; integer?: number; boolean?: boolean; jsonRaw?: string };
    }[];
  };
}

export interface ManifestWorkSpec {
  workload?: { manifests?: KubeObject[] };
  deleteOption?: {
    propagationPolicy: 'Foreground' | 'Orphan' | 'SelectivelyOrphan';
    selectivelyOrphans?: { orphaningRules: ResourceIdentifier[] };
  };
  manifestConfigs?: ManifestConfig[];
  executor?: { subject: { type: 'ServiceAccount'; serviceAccount: { namespace: string; name: string } } };
}

export interface ManifestWork extends KubeObject {
  spec?: ManifestWorkSpec;
  status?: { conditions?: Condition[]; resourceStatus?: { manifests?: ManifestStatus[] } };
}

export const ManagedCluster = defineKind<ManagedCluster>(
  'cluster.open-cluster-management.io/v1',
  'ManagedCluster',
  'managedclusters',
  'Cluster',
);
export const ManifestWork = defineKind<ManifestWork>(
  'work.open-cluster-management.io/v1',
  'ManifestWork',
  'manifestworks',
  'Namespaced',
);
export const ManagedClusterAddOn = defineKind(
  'addon.open-cluster-management.io/v1alpha1',
  'ManagedClusterAddOn',
  'managedclusteraddons',
  'Namespaced',
);

export const CLUSTER_NAME_LABEL = 'open-cluster-management.io/cluster-name';
export const HUB_ACCEPTED = 'HubAcceptedManagedCluster';
export const JOINED = 'ManagedClusterJoined';
export const AVAILABLE = 'ManagedClusterConditionAvailable';

/** On a work: a detach spares it until its owner removes this, or the window ends. */
export const POSTPONE_DELETE_ANNOTATION = 'open-cluster-management/postpone-delete';
/** On a work: 0 to 100. A detach removes lower numbers first. */
export const CLEANUP_PRIORITY_ANNOTATION = 'open-cluster-management.io/cleanup-priority';
/** On a work: a detach leaves its objects running on the cluster, unless asked to purge. */
export const KEEP_ON_DETACH_LABEL = 'fleetwright.io/keep-on-detach';
/** The work agent's, held until it has removed or orphaned the work's objects. */
export const WORK_FINALIZER = 'cluster.open-cluster-management.io/manifest-work-cleanup';
