import { groupOf } from '../../kube/kinds.ts';
import type { KubeObject, StringMap } from '../../kube/objects.ts';

export const FAMILY = 'provider';
export const DEFAULT_NAMESPACE = 'openshift-cluster-api';
export const IMAGES_CONFIG_MAP = 'cluster-capi-operator-images';

/** On transport ConfigMaps. */
export const TYPE_LABEL = 'provider.cluster.x-k8s.io/type';
export const NAME_LABEL = 'provider.cluster.x-k8s.io/name';
export const VERSION_LABEL = 'provider.cluster.x-k8s.io/version';

/** On installed objects: Cluster API's own label, and the one that makes an object Fleetwright's. */
export const COMPONENT_LABEL = 'cluster.x-k8s.io/provider';
export const OWNER_LABEL = 'fleetwright.io/provider';

export const PROVIDER_TYPES = ['core', 'infrastructure', 'bootstrap', 'control-plane'] as const;
export type ProviderType = (typeof PROVIDER_TYPES)[number];

export interface Provider {
  type: ProviderType;
  name: string;
}

export const CORE: Provider = { type: 'core', name: 'cluster-api' };

export const keyOf = ({ type, name }: Provider): string => `${type}-${name}`;
export const CORE_KEY = keyOf(CORE);

export function providerOf(key: string): Provider | undefined {
  const type = PROVIDER_TYPES.find((candidate) => key.startsWith(`${candidate}-`));
  return type && { type, name: key.slice(type.length + 1) };
}

/** The provider that a transport ConfigMap is for. cluster-api-operator spells one type without its hyphen. */
export function keyOfTransport(labels: StringMap = {}): string {
  return `${labels[TYPE_LABEL]?.replace('controlplane', 'control-plane') ?? ''}-${labels[NAME_LABEL] ?? ''}`;
}

export const componentOf = (provider: Provider): string => (provider.type === 'core' ? provider.name : keyOf(provider));

/** The same for every API version of one object. */
export function identityOf(object: KubeObject): string {
  return [groupOf(object), object.kind, object.metadata.namespace, object.metadata.name].join('/');
}

export const isCrd = ({ kind }: KubeObject): boolean => kind === 'CustomResourceDefinition';
export const isNamespace = ({ apiVersion, kind }: KubeObject): boolean => apiVersion === 'v1' && kind === 'Namespace';
export const isDeployment = ({ apiVersion, kind }: KubeObject): boolean =>
  apiVersion === 'apps/v1' && kind === 'Deployment';
export const isCertManagerObject = (object: KubeObject): boolean => groupOf(object) === 'cert-manager.io';
