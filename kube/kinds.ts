import { fromBase64, type KubeObject, type ObjectMeta, type StringMap } from './objects.ts';

export interface TypeName {
  apiVersion: string;
  kind: string;
}

export interface Resource extends TypeName {
  plural: string;
  namespaced: boolean;
}

export interface Kind<T extends KubeObject = KubeObject> extends Resource {
  /** A reference to one object, which is also the start of a manifest for it. */
  named(name: string, namespace?: string, metadata?: Partial<ObjectMeta>): T;
}

const definedKinds = new Map<string, Resource>();

/** Declares a kind, so that requests for it need no discovery. */
export function defineKind<T extends KubeObject = KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: 'Namespaced' | 'Cluster',
): Kind<T> {
  const resource = { apiVersion, kind, plural, namespaced: scope === 'Namespaced' };
  definedKinds.set(`${apiVersion}/${kind}`, resource);
  return {
    ...resource,
    named: (name, namespace, metadata) =>
      ({ apiVersion, kind, metadata: { name, ...(namespace && { namespace }), ...metadata } }) as T,
  };
}

export function definedResource({ apiVersion, kind }: TypeName): Resource | undefined {
  return definedKinds.get(`${apiVersion}/${kind}`);
}

export function groupOf({ apiVersion }: TypeName): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export interface Secret extends KubeObject {
  type?: string;
  data?: StringMap;
}

export interface ConfigMap extends KubeObject {
  data?: StringMap;
  binaryData?: StringMap;
}

export interface CertificateSigningRequest extends KubeObject {
  spec: { request: string; signerName: string; usages?: string[]; username?: string; uid?: string };
  status?: { certificate?: string; conditions?: { type: string; status: string }[] };
}

export interface Lease extends KubeObject {
  spec?: { renewTime?: string };
}

export interface Pod extends KubeObject {
  status?: { phase?: string };
}

const RBAC = 'rbac.authorization.k8s.io/v1';

export const Namespace = defineKind('v1', 'Namespace', 'namespaces', 'Cluster');
export const Secret = defineKind<Secret>('v1', 'Secret', 'secrets', 'Namespaced');
export const ConfigMap = defineKind<ConfigMap>('v1', 'ConfigMap', 'configmaps', 'Namespaced');
export const ServiceAccount = defineKind('v1', 'ServiceAccount', 'serviceaccounts', 'Namespaced');
export const Event = defineKind('v1', 'Event', 'events', 'Namespaced');
export const Pod = defineKind<Pod>('v1', 'Pod', 'pods', 'Namespaced');
export const Deployment = defineKind('apps/v1', 'Deployment', 'deployments', 'Namespaced');
export const ClusterRole = defineKind(RBAC, 'ClusterRole', 'clusterroles', 'Cluster');
export const ClusterRoleBinding = defineKind(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', 'Cluster');
export const Role = defineKind(RBAC, 'Role', 'roles', 'Namespaced');
export const RoleBinding = defineKind(RBAC, 'RoleBinding', 'rolebindings', 'Namespaced');
export const Lease = defineKind<Lease>('coordination.k8s.io/v1', 'Lease', 'leases', 'Namespaced');
export const PriorityClass = defineKind('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses', 'Cluster');
export const CustomResourceDefinition = defineKind(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'Cluster',
);
export const CertificateSigningRequest = defineKind<CertificateSigningRequest>(
  'certificates.k8s.io/v1',
  'CertificateSigningRequest',
  'certificatesigningrequests',
  'Cluster',
);

export function secretText(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data?.[key];
  return encoded ? fromBase64(encoded) : undefined;
}
