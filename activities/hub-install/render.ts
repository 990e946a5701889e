import { ClusterRole, ClusterRoleBinding, Namespace } from '../../kube/kinds.ts';
import { hashOf, type KubeObject, type StringMap } from '../../kube/objects.ts';
import {
  CLEANUP_PRIORITY_ANNOTATION,
  POSTPONE_DELETE_ANNOTATION,
  type ManagedCluster,
  type ManifestConfig,
  type ManifestWork,
} from '../shared/ocm.ts';
import { identify, isCreateOnly, manifestIn } from './delivery.ts';
import { isClaimed, OWNERSHIP_PATHS, STATUS_PATHS } from './feedback.ts';
import { hubManifests, operatorManifests, type Blueprint } from './manifests.ts';
import { hubWorkOf, operatorWorkOf, REVISION_ANNOTATION, WORK_LABEL, WORK_LABEL_VALUE } from './names.ts';

/** The namespace is only merged into, and the role and its binding must hold before the agent can look at the rest. */
const UNGUARDED_KINDS = [Namespace.kind, ClusterRole.kind, ClusterRoleBinding.kind];

/** After the hub's work, which has the default of 0, and before the klusterlet's at 100. */
const OPERATOR_CLEANUP_PRIORITY = '50';

function withRevision(manifest: KubeObject): KubeObject {
  const annotations = { ...manifest.metadata.annotations, [REVISION_ANNOTATION]: hashOf(manifest) };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** The agent overwrites whatever it finds. So it may only create an object, until it has reported the object as ours. */
function mayOverwrite(cluster: ManagedCluster, live: ManifestWork | undefined, manifest: KubeObject): boolean {
  if (!manifestIn(live, manifest)) return false;
  return !isCreateOnly(live, manifest) || isClaimed(cluster, live, manifest);
}

function configOf(manifest: KubeObject, isOwned: boolean): ManifestConfig[] {
  const statusPaths = STATUS_PATHS[manifest.kind];
  if (isOwned && !statusPaths) return [];
  const jsonPaths = Object.entries({ ...statusPaths, ...OWNERSHIP_PATHS }).map(([name, path]) => ({ name, path }));
  return [
    {
      resourceIdentifier: identify(manifest),
      updateStrategy: { type: isOwned ? 'Update' : 'CreateOnly' },
      feedbackRules: [{ type: 'JSONPaths', jsonPaths }],
    },
  ];
}

function renderWork(
  cluster: ManagedCluster,
  reference: ManifestWork,
  live: ManifestWork | undefined,
  manifests: KubeObject[],
  annotations?: StringMap,
): ManifestWork {
  const isGuarded = ({ kind }: KubeObject): boolean => !UNGUARDED_KINDS.includes(kind);
  return {
    ...reference,
    metadata: { ...reference.metadata, labels: { [WORK_LABEL]: WORK_LABEL_VALUE }, annotations },
    spec: {
      workload: { manifests: manifests.map((manifest) => (isGuarded(manifest) ? withRevision(manifest) : manifest)) },
      deleteOption: { propagationPolicy: 'Orphan' },
      manifestConfigs: manifests
        .filter(isGuarded)
        .flatMap((manifest) => configOf(manifest, mayOverwrite(cluster, live, manifest))),
    },
  };
}

export function renderOperatorWork(cluster: ManagedCluster, blueprint: Blueprint, live?: ManifestWork): ManifestWork {
  return renderWork(cluster, operatorWorkOf(cluster.metadata.name), live, operatorManifests(blueprint), {
    // Hubs differ in which of these they honour when a cluster leaves.
    [POSTPONE_DELETE_ANNOTATION]: '',
    [CLEANUP_PRIORITY_ANNOTATION]: OPERATOR_CLEANUP_PRIORITY,
  });
}

export function renderHubWork(cluster: ManagedCluster, blueprint: Blueprint, live?: ManifestWork): ManifestWork {
  return renderWork(cluster, hubWorkOf(cluster.metadata.name), live, hubManifests(blueprint));
}
