import { groupOf } from '../../kube/kinds.ts';
import { hashOf, type KubeObject } from '../../kube/objects.ts';
import { APPS_GROUP, Deployable } from './kinds.ts';

export const FAMILY = 'deployable';
export const FINALIZER = 'fleetwright.io/deployable';
/** The ServiceAccount that a Deployable outside `adminNamespaces` acts as. */
export const DEPLOYER = 'fleetwright-deployer';

export const HOSTING_SUBSCRIPTION = `${APPS_GROUP}/hosting-subscription`;
export const HOSTING_DEPLOYABLE = `${APPS_GROUP}/hosting-deployable`;
export const MANAGED_CLUSTER = `${APPS_GROUP}/managed-cluster`;
export const SYNC_SOURCE = `${APPS_GROUP}/sync-source`;
export const IS_LOCAL = `${APPS_GROUP}/is-local-deployable`;
export const IS_GENERATED = `${APPS_GROUP}/is-generated`;
export const IS_SHARED = `${APPS_GROUP}/is-shared-deployable`;
export const CLUSTER_ADMIN = `${APPS_GROUP}/cluster-admin`;
export const RECONCILE_OPTION = `${APPS_GROUP}/reconcile-option`;
export const CHANNEL_TYPE = `${APPS_GROUP}/channel-type`;
export const DO_NOT_DELETE = `${APPS_GROUP}/do-not-delete`;
export const ROLLING_TARGET = `${APPS_GROUP}/rollingupdate-target`;
/** The misspelling is upstream's. */
export const ROLLING_MAX_UNAVAILABLE = `${APPS_GROUP}/rollingupdate-maxunavaialble`;
export const PAUSE_LABEL = 'subscription-pause';
export const PLACEMENT_LABEL = 'cluster.open-cluster-management.io/placement';
export const CLUSTER_SET_LABEL = 'cluster.open-cluster-management.io/clusterset';

export const ROLLOUT_ANNOTATION = 'fleetwright.io/rollout';
/** On an object: "true" lets a Namespace, CRD or claim be removed. */
export const PRUNE_ANNOTATION = 'fleetwright.io/prune';
/** On an object: proves whose it is. It covers the object's own name, so a copy of the object proves nothing. */
export const MARKER_ANNOTATION = 'fleetwright.io/marker';
/** On an object on a managed cluster: the digest of its manifest, which the agent reports back. */
export const CONTENT_ANNOTATION = 'fleetwright.io/content';
/** On an object on the hub, for as long as it is kept in sync. */
export const SYNCED_LABEL = 'fleetwright.io/synced';
/** On a work: a digest of its Deployable's key. */
export const WORK_LABEL = 'fleetwright.io/deployable';

/** The cluster name under which the hub itself appears in overrides and in a host's status. */
export const HUB = '/';

export const keyOf = ({ metadata }: KubeObject): string => `${metadata.namespace ?? ''}:${metadata.name}`;

export function referenceOf(key: string): Deployable {
  const [namespace, ...name] = key.split(':');
  return Deployable.named(name.join(':'), namespace);
}

export const namespaceOf = (key: string): string => key.slice(0, key.indexOf(':'));
export const pathOf = (key: string): string => key.replace(':', '/');
export const workLabelOf = (key: string): string => hashOf(key).slice(0, 20);

/** The key of the Deployable that an object or a work names as its origin. */
export function hostingKeyOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[HOSTING_DEPLOYABLE]?.replace('/', ':');
}

/** The same for every version of one object. */
export function idOf(object: KubeObject): string {
  return [groupOf(object), object.kind, object.metadata.namespace ?? '', object.metadata.name].join('/');
}

/** The hub can also be a managed cluster, so its own objects and delivered ones have different markers. */
export function markerOf(key: string, object: KubeObject, isOnHub: boolean): string {
  return hashOf([key, idOf(object), isOnHub]).slice(0, 16);
}

export const isYes = (value: string | undefined): boolean => value?.toLowerCase() === 'true';
export const isLocal = ({ metadata }: KubeObject): boolean => metadata.annotations?.[IS_LOCAL] === 'true';
export const isGenerated = ({ metadata }: KubeObject): boolean => metadata.annotations?.[IS_GENERATED] === 'true';

export const isNamespace = (object: KubeObject): boolean => object.kind === 'Namespace' && groupOf(object) === '';
export const isCrd = (object: KubeObject): boolean =>
  object.kind === 'CustomResourceDefinition' && groupOf(object) === 'apiextensions.k8s.io';

/** Whether an object stays when its Deployable no longer wants it. Deleting these kinds destroys data. */
export function isKept(object: KubeObject): boolean {
  const { annotations = {} } = object.metadata;
  if (isYes(annotations[DO_NOT_DELETE])) return true;
  const holdsData = isNamespace(object) || isCrd(object) || object.kind === 'PersistentVolumeClaim';
  return holdsData && !isYes(annotations[PRUNE_ANNOTATION]);
}

export function backOffMessage({ metadata }: KubeObject): string {
  return `Obj ${metadata.namespace ?? ''}/${metadata.name} exists and owned by others, backoff`;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
