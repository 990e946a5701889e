import { ManifestWork } from '../shared/ocm.ts';
import { Subscription } from './kinds.ts';

export const FAMILY = 'hub-install';

export const PACKAGE = 'advanced-cluster-management';
export const HUB_NAMESPACE = 'open-cluster-management';
export const MARKETPLACE_NAMESPACE = 'openshift-marketplace';
export const RELEASE_CATALOG = 'redhat-operators';
export const SNAPSHOT_CATALOG = 'acm-custom-registry';
export const ENGINE_CATALOG = 'multiclusterengine-catalog';
export const SUBSCRIPTION = Subscription.named('acm-operator-subscription', HUB_NAMESPACE);

export const WORK_LABEL = 'hub-of-hubs.open-cluster-management.io/managed-by';
export const WORK_LABEL_VALUE = 'hoh';

export const operatorWorkOf = (cluster: string): ManifestWork =>
  ManifestWork.named(`${cluster}-hoh-hub-cluster-subscription`, cluster);
export const hubWorkOf = (cluster: string): ManifestWork =>
  ManifestWork.named(`${cluster}-hoh-hub-cluster-mch`, cluster);

// On the ManagedCluster.
export const HUB_CONDITION = 'HubReady';
export const PIN_ANNOTATION = 'fleetwright.io/hub-pin';
export const CHANNEL_ANNOTATION = 'fleetwright.io/hub-channel';
export const SOURCE_ANNOTATION = 'fleetwright.io/hub-source';
export const ADOPT_ANNOTATION = 'fleetwright.io/hub-adopt';
export const CUSTOM_HUB_ANNOTATION = 'mch';
export const OPT_OUT_ANNOTATION = 'fleetwright.io/detach-hub-install';

/** On delivered objects: a digest of the manifest. It marks them as ours, and dates the feedback on them. */
export const REVISION_ANNOTATION = 'fleetwright.io/hub-revision';
