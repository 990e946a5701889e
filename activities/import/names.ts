import { ClusterRole, ClusterRoleBinding, RoleBinding, Secret, ServiceAccount } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ManifestWork } from '../shared/ocm.ts';

export const FAMILY = 'import';

const CONTROLLER = 'managedcluster-import-controller.open-cluster-management.io';
const IMPORT = 'import.open-cluster-management.io';

export const CLEANUP_FINALIZER = `${CONTROLLER}/cleanup`;
/** Held from when the klusterlet works are first made. */
export const WORKS_FINALIZER = `${CONTROLLER}/manifestwork-cleanup`;
export const OWN_FINALIZERS = [CLEANUP_FINALIZER, WORKS_FINALIZER];

export const IMPORT_SECRET_LABEL = `${CONTROLLER}/import-secret`;
export const KLUSTERLET_WORKS_LABEL = `${IMPORT}/klusterlet-works`;
export const CLUSTER_NAMESPACE_LABEL = 'cluster.open-cluster-management.io/managedCluster';
export const RESTORE_LABEL = 'cluster.open-cluster-management.io/restore-auto-import-secret';

export const CREATED_VIA_ANNOTATION = 'open-cluster-management/created-via';
export const DISABLE_IMPORT_ANNOTATION = `${IMPORT}/disable-auto-import`;
export const IMMEDIATE_IMPORT_ANNOTATION = `${IMPORT}/immediate-import`;
export const DEPLOY_MODE_ANNOTATION = `${IMPORT}/klusterlet-deploy-mode`;
export const KLUSTERLET_CONFIG_ANNOTATION = 'agent.open-cluster-management.io/klusterlet-config';
export const KEEP_SECRET_ANNOTATION = `${CONTROLLER}/keeping-auto-import-secret`;

export const AUTO_IMPORT_SECRET = 'auto-import-secret';
export const BOOTSTRAP_SECRET = 'bootstrap-hub-kubeconfig';
export const STRATEGY_CONFIG_MAP = 'import-controller-config';
export const ROOT_CA_CONFIG_MAP = 'kube-root-ca.crt';

const AGENT_RBAC = 'open-cluster-management:managedcluster';

export const importSecretOf = (cluster: string): Secret => Secret.named(`${cluster}-import`, cluster);
export const klusterletWorkOf = (cluster: string): ManifestWork => ManifestWork.named(`${cluster}-klusterlet`, cluster);
export const crdWorkOf = (cluster: string): ManifestWork => ManifestWork.named(`${cluster}-klusterlet-crds`, cluster);

/** Two long names may share this one, but never its namespace. */
export const bootstrapAccountOf = (cluster: string): KubeObject =>
  ServiceAccount.named(`${cluster.slice(0, 50)}-bootstrap-sa`, cluster);
export const bootstrapRoleOf = (cluster: string): KubeObject =>
  ClusterRole.named(`system:${AGENT_RBAC}:bootstrap:${cluster}`);
export const bootstrapBindingOf = (cluster: string): KubeObject =>
  ClusterRoleBinding.named(bootstrapRoleOf(cluster).metadata.name);

/** The bindings through which OCM lets a joined agent use the hub. */
export const agentBindingsOf = (cluster: string): KubeObject[] => [
  ClusterRoleBinding.named(`${AGENT_RBAC}:${cluster}`),
  RoleBinding.named(`${AGENT_RBAC}:${cluster}:registration`, cluster),
  RoleBinding.named(`${AGENT_RBAC}:${cluster}:work`, cluster),
];

export function findNamed<T extends KubeObject>(objects: T[], { metadata }: KubeObject): T | undefined {
  return objects.find((object) => object.metadata.name === metadata.name);
}
