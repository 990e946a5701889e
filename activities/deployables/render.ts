import { APPLIED_HASH_ANNOTATION } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ServedResource } from '../../kube/discovery.ts';
import { groupOf, Namespace, type Resource, type TypeName } from '../../kube/kinds.ts';
import { describeObject, hashOf, type KubeObject, type StringMap } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { APPS_GROUP } from './kinds.ts';
import * as names from './names.ts';
import { resourceFinder } from './resources.ts';
import type { Revision, Source } from './revision.ts';
import { invalid } from './spec.ts';
import { normalise, templatesOf } from './templates.ts';

export const MAX_OBJECTS = 2000;
const NEEDED_VERBS = ['create', 'update', 'delete', 'list', 'watch'];
const OPTIONS = ['merge', 'replace', 'mergeandown'] as const;
/** The server or a controller fills in fields of these that a replacement may not clear. */
const ALWAYS_MERGED = /^(\/(Service|ServiceAccount|Namespace|PersistentVolumeClaim|Pod)|batch\/Job)$/;
/** Only Fleetwright sets these, whatever a template or an override says. */
const RESERVED = [
  names.MARKER_ANNOTATION,
  names.CONTENT_ANNOTATION,
  names.SYNCED_LABEL,
  names.MANAGED_CLUSTER,
  names.CLUSTER_ADMIN,
  APPLIED_HASH_ANNOTATION,
  'kubectl.kubernetes.io/last-applied-configuration',
];
const OWNERSHIP = [
  names.MARKER_ANNOTATION,
  names.SYNCED_LABEL,
  names.CLUSTER_ADMIN,
  names.RECONCILE_OPTION,
  names.CHANNEL_TYPE,
  names.SYNC_SOURCE,
  names.HOSTING_DEPLOYABLE,
  names.HOSTING_SUBSCRIPTION,
];

/** One object, ready to be written. */
export interface Item {
  id: string;
  manifest: KubeObject;
  marker: string;
  /** Missing if only the managed cluster knows the kind, and has not yet been asked. */
  resource?: Resource;
  replaces: boolean;
  /** What may be done if somebody else's object is in the way. */
  overwrite?: 'merge' | 'own';
  /** The apiVersion as written, where another is sent. */
  writtenAs?: string;
}

export interface Rendering {
  items: Item[];
  problems: Problem[];
}

export interface Destination {
  key: string;
  isAdmin: boolean;
  /** A cluster's name, or HUB. */
  cluster: string;
  /** What the cluster has said about kinds that the hub does not know. */
  learned?: (type: TypeName) => Resource | undefined;
}

const without = (keys: string[], map: StringMap = {}): StringMap =>
  Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));

function checkServed(object: KubeObject, resource: ServedResource | undefined): void {
  const missing = NEEDED_VERBS.filter((verb) => !resource?.verbs.includes(verb));
  if (missing.length === 0) return;
  const fault = resource ? `cannot ${missing.join(', ')} this kind` : `serves no version of ${object.kind}`;
  throw new Problem('Unsupported kind', `${describeObject(object)} (${object.apiVersion}): the hub ${fault}`, {
    nextAction: 'Install its CRD, or correct apiVersion and kind.',
  });
}

/** Overrides have been applied by now, so nothing that a user wrote can undo what is set here. */
function stamp(object: KubeObject, source: Source, revision: Revision, to: Destination, resource?: Resource): Item {
  const isOnHub = to.cluster === names.HUB;
  const { labels, annotations = {} } = object.metadata;
  const asked = (annotations[names.RECONCILE_OPTION] ?? source.option)?.toLowerCase();
  const option = OPTIONS.find((known) => known === asked);
  if (asked && !option)
    throw invalid(`${describeObject(object)}: ${names.RECONCILE_OPTION} must be merge, mergeAndOwn or replace`);
  const isClusterAdmin = to.isAdmin && (source.asksForAdmin ?? names.isYes(annotations[names.CLUSTER_ADMIN]));

  const home = names.namespaceOf(to.key);
  const namespace = resource?.namespaced === false ? undefined : (object.metadata.namespace ?? home);
  const apiVersion = isOnHub && resource ? resource.apiVersion : object.apiVersion;
  const manifest: KubeObject = { ...object, apiVersion, metadata: { ...object.metadata, namespace } };
  const owner = source.isShared ? `${home}:${source.name}` : to.key;
  const { host, syncSource } = source.isShared ? ({} as Partial<Revision>) : revision;
  const marker = names.markerOf(owner, manifest, isOnHub);
  manifest.metadata.labels = { ...without(RESERVED, labels), ...(isOnHub && { [names.SYNCED_LABEL]: 'true' }) };
  manifest.metadata.annotations = {
    ...(host && { [names.HOSTING_SUBSCRIPTION]: host }),
    ...without(RESERVED, annotations),
    ...(isClusterAdmin && { [names.CLUSTER_ADMIN]: 'true' }),
    ...((isOnHub || host) && { [names.SYNC_SOURCE]: syncSource ?? `subnsdpl-${host ?? names.pathOf(owner)}` }),
    [names.HOSTING_DEPLOYABLE]: names.pathOf(owner),
    [names.MARKER_ANNOTATION]: marker,
  };
  if (Object.keys(manifest.metadata.labels).length === 0) delete manifest.metadata.labels;
  if (!isOnHub) manifest.metadata.annotations[names.CONTENT_ANNOTATION] = hashOf(manifest).slice(0, 16);

  const type = `${groupOf(object)}/${object.kind}`;
  return {
    id: names.idOf(manifest),
    manifest,
    marker,
    resource,
    replaces: type === `${APPS_GROUP}/Subscription` || (option === 'replace' && !ALWAYS_MERGED.test(type)),
    overwrite: isClusterAdmin && option ? (option === 'merge' ? 'merge' : 'own') : undefined,
    writtenAs: apiVersion === object.apiVersion ? undefined : object.apiVersion,
  };
}

/** The objects of a revision for one destination. An object that is wrong is reported, and the rest are rendered. */
export async function render(hub: KubeClient, revision: Revision, to: Destination): Promise<Rendering> {
  const isOnHub = to.cluster === names.HUB;
  const problems: Problem[] = [];
  const attempt = <T>(step: () => T): T[] => {
    try {
      return [step()];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      problems.push(error);
      return [];
    }
  };

  const templates = revision.sources
    .filter((source) => !(isOnHub && source.skipsHub))
    .flatMap((source) =>
      attempt(() => templatesOf(source, to.cluster))
        .flat()
        .map((template, index, all) => {
          const place = `${all.length > 1 ? `item ${index + 1} of ` : ''}the template of ${source.name}`;
          return { source, template, place };
        }),
    );
  if (templates.length > MAX_OBJECTS)
    return { items: [], problems: [invalid(`it has ${templates.length} objects, over the limit of ${MAX_OBJECTS}`)] };

  const checked = templates.flatMap(({ source, template, place }) =>
    attempt(() => ({ source, object: normalise(template, source, place) })),
  );
  const find = resourceFinder(
    hub,
    checked.map(({ object }) => object),
  );
  const items = new Map<string, Item>();
  for (const { source, object } of checked) {
    // On the hub an API group that is down fails only its own objects.
    const served = await find(object).catch((error: unknown) => {
      if (isOnHub && error instanceof Problem) return error;
      throw error;
    });
    attempt(() => {
      if (served instanceof Problem) throw served;
      if (isOnHub) checkServed(object, served);
      const item = stamp(object, source, revision, to, served ?? to.learned?.(object));
      if (items.has(item.id)) throw invalid(`${describeObject(item.manifest)} appears twice`);
      items.set(item.id, item);
    });
  }
  return { items: [...items.values()], problems };
}

/** For merging into somebody else's object, which must not come to look like ours. */
export function withoutOwnership(manifest: KubeObject): KubeObject {
  const { labels, annotations, ownerReferences: _owners, ...metadata } = manifest.metadata;
  return {
    ...manifest,
    metadata: { ...metadata, labels: without(OWNERSHIP, labels), annotations: without(OWNERSHIP, annotations) },
  };
}

/** The namespace that is made for an object that needs one. It is never deleted. */
export function namespaceFor({ metadata }: KubeObject, key: string, isOnHub: boolean): KubeObject {
  const { [names.HOSTING_SUBSCRIPTION]: host, [names.CLUSTER_ADMIN]: admin } = metadata.annotations ?? {};
  const namespace = Namespace.named(metadata.namespace ?? '');
  namespace.metadata.annotations = {
    ...(host && { [names.HOSTING_SUBSCRIPTION]: host, [names.SYNC_SOURCE]: `subnsdpl-${host}` }),
    ...(admin && { [names.CLUSTER_ADMIN]: admin }),
    [names.MARKER_ANNOTATION]: names.markerOf(key, namespace, isOnHub),
  };
  return namespace;
}
