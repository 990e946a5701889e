import { ClusterDeployment } from '../activities/import/kinds.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../activities/shared/ocm.ts';
import { minimalCrd } from '../kube/crd.ts';

/** Schema-less editions of the APIs that every sandbox hub serves. */
export const HUB_CRDS = [ManagedCluster, ManifestWork, ManagedClusterAddOn, ClusterDeployment].map((kind) =>
  minimalCrd(kind),
);
