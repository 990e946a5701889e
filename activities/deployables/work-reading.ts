import { conditionOf } from '../../kube/conditions.ts';
import { groupOf, type Resource, type TypeName } from '../../kube/kinds.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import type { ManifestConfig, ManifestStatus, ManifestWork, ResourceIdentifier } from '../shared/ocm.ts';
import { applyFailureOf, type Feedback } from '../shared/works.ts';
import { backOffMessage, CONTENT_ANNOTATION, idOf, isNamespace, MARKER_ANNOTATION } from './names.ts';
import { failed, judge, READY, updating, type Readiness } from './readiness.ts';

export const REVISION_ANNOTATION = 'fleetwright.io/revision';
/** How many works make up the revision on this cluster. Absent while objects are still coming or going. */
export const PARTS_ANNOTATION = 'fleetwright.io/parts';
/** No object can have this name, so a manifest with it only makes the agent say what its kind's resource is called. */
export const LOOKUP_NAME = 'Kind_Lookup';

/** One manifest of a work, with what the agent has said about it. */
export interface Entry {
  id: string;
  work: ManifestWork;
  manifest: KubeObject;
  config?: ManifestConfig;
  isOrphaned: boolean;
  status?: ManifestStatus;
  /** Empty while the object does not exist. */
  feedback: Feedback;
}

export const identifierKey = ({ group = '', resource, namespace = '', name }: ResourceIdentifier): string =>
  [group, resource, namespace, name].join('/');

export function statusSays({ status }: Pick<Entry, 'status'>, type: string): boolean | undefined {
  const said = status?.conditions?.find((condition) => condition.type === type)?.status;
  return said === 'True' ? true : said === 'False' ? false : undefined;
}

export function entriesOf(work: ManifestWork): Entry[] {
  const { workload, manifestConfigs = [], deleteOption } = work.spec ?? {};
  const orphans = new Set(deleteOption?.selectivelyOrphans?.orphaningRules.map(identifierKey));
  const statuses = work.status?.resourceStatus?.manifests ?? [];
  return (workload?.manifests ?? []).map((manifest, index) => {
    const { name, namespace } = manifest.metadata;
    // The agent leaves out what it could not find out, and the namespace of a cluster-scoped kind.
    const isAbout = ({ resourceMeta: about }: ManifestStatus): boolean =>
      about.kind === manifest.kind &&
      about.name === name &&
      (!about.group || about.group === groupOf(manifest)) &&
      (!about.namespace || about.namespace === namespace);
    const status = statuses.slice(index, index + 1).find(isAbout) ?? statuses.find(isAbout);
    const config = manifestConfigs[index]?.resourceIdentifier.name === name ? manifestConfigs[index] : undefined;
    const values = statusSays({ status }, 'Available') ? (status?.statusFeedback?.values ?? []) : [];
    return {
      id: idOf(manifest),
      work,
      manifest,
      config,
      isOrphaned:
        deleteOption?.propagationPolicy === 'Orphan' ||
        (config !== undefined && orphans.has(identifierKey(config.resourceIdentifier))),
      status,
      feedback: Object.fromEntries(
        values.map(({ name, fieldValue }) => [name, fieldValue.string ?? fieldValue.integer]),
      ),
    };
  });
}

export const isLookup = ({ manifest }: Entry): boolean => manifest.metadata.name === LOOKUP_NAME;
export const isProbing = ({ manifest }: Entry): boolean => manifest.metadata.resourceVersion !== undefined;
export const isGuarded = ({ config }: Entry): boolean => config?.updateStrategy?.type === 'CreateOnly';
const markerIn = ({ manifest }: Entry): string | undefined => manifest.metadata.annotations?.[MARKER_ANNOTATION];
export const isClaimed = (entry: Entry): boolean => !isProbing(entry) && !isGuarded(entry) && Boolean(markerIn(entry));
export const isSeenOurs = (entry: Entry): boolean =>
  Boolean(markerIn(entry)) && entry.feedback.marker === markerIn(entry);
export const appliedGeneration = (work: ManifestWork): number => conditionOf(work, 'Applied')?.observedGeneration ?? 0;

/** What the cluster has said about a kind. */
export function learnedFrom(entries: Entry[], { apiVersion, kind }: TypeName): Resource | undefined {
  for (const { manifest, config, status } of entries) {
    const about = config?.resourceIdentifier ?? status?.resourceMeta;
    if (manifest.kind === kind && groupOf(manifest) === groupOf({ apiVersion, kind }) && about?.resource)
      return { apiVersion, kind, plural: about.resource, namespaced: Boolean(about.namespace) };
  }
  return undefined;
}

/** A probe fails with a conflict whenever the object exists, and a lookup always fails; neither is a fault. */
function failureOf(entry: Entry): string | undefined {
  const { work, status } = entry;
  if (!status || statusSays(entry, 'Applied') !== false) return undefined;
  const message = status.conditions?.find(({ type }) => type === 'Applied')?.message ?? '';
  if (isProbing(entry) && message.includes('the object has been modified')) return undefined;
  const failure = applyFailureOf({ ...work, status: { ...work.status, resourceStatus: { manifests: [status] } } });
  const account = work.spec?.executor?.subject.serviceAccount;
  if (!failure || !account || !/not allowed|forbidden/.test(message)) return failure?.replace(` ${LOOKUP_NAME}`, '');
  const grant = `get, create, update, patch and delete on ${status.resourceMeta.resource}`;
  return `ServiceAccount ${account.namespace}/${account.name} needs ${grant} on the cluster: ${failure}`;
}

export interface Standing extends Readiness {
  isOwedWrite?: boolean;
}

function standingOf(entry: Entry): Standing {
  const { manifest, feedback, work } = entry;
  const name = describeObject(manifest);
  if (isLookup(entry) && entry.status?.resourceMeta.resource) return { ...updating('starting'), isOwedWrite: true };
  const failure = failureOf(entry);
  if (failure) return failed(failure);
  if (appliedGeneration(work) !== work.metadata.generation) return updating('the agent has not applied it yet');
  if (!statusSays(entry, 'Available')) return updating(`${name} does not exist yet`);

  if (isProbing(entry) || isGuarded(entry)) {
    if (isGuarded(entry) && isNamespace(manifest)) return READY;
    if (feedback.uid === undefined) return updating(`the agent has not reported on ${name} yet`);
    if (isGuarded(entry) && !isSeenOurs(entry)) return failed(`${manifest.kind}: ${backOffMessage(manifest)}`);
    return { ...updating(`the agent has just reported on ${name}`), isOwedWrite: true };
  }
  // Feedback carries no generation, so this is what tells this revision's health from the last one's.
  if (feedback.content !== manifest.metadata.annotations?.[CONTENT_ANNOTATION])
    return updating(`the agent has not reported on ${name} yet`);
  const { state, message } = judge(manifest, feedback);
  return message ? { state, message: `${name}: ${message}` } : READY;
}

/** How a cluster is doing with the works that it has, whichever revision those hold. */
export function clusterStanding(works: ManifestWork[], entries: Entry[]): Standing {
  if (works.length === 0) return updating('it has not been given the objects yet');
  if (works.some(isDeleting)) return updating('an earlier work is still being deleted');
  const standings = entries.map(standingOf);
  const worst =
    standings.find(({ state }) => state === 'failed') ??
    standings.find(({ isOwedWrite }) => isOwedWrite) ??
    standings.find(({ state }) => state === 'updating');
  if (worst) return worst;
  const isWhole = works.every(({ metadata }) => metadata.annotations?.[PARTS_ANNOTATION] === String(works.length));
  return isWhole ? READY : { ...updating('its works are being rearranged'), isOwedWrite: true };
}
