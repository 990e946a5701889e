import { groupOf, Namespace } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { WORK_FINALIZER, type ManifestConfig, type ManifestWork } from '../shared/ocm.ts';
import { identifierOf, sizeOf } from '../shared/works.ts';
import { CONTENT_ANNOTATION, idOf, isCrd, isKept, MARKER_ANNOTATION } from './names.ts';
import { readinessPaths } from './readiness.ts';
import { withoutOwnership, type Item } from './render.ts';
import {
  appliedGeneration,
  isClaimed,
  isGuarded,
  isProbing,
  isSeenOurs,
  LOOKUP_NAME,
  statusSays,
  type Entry,
} from './work-reading.ts';

/** The work's generation in which an object last changed between being deleted with it and being left behind. */
export const OWNERSHIP_ANNOTATION = 'fleetwright.io/ownership-generation';

/**
 * A server-side apply that names a version no object has creates a missing object and fails on an existing one. The
 * agent's CreateOnly does the same, but under another field manager, whose fields no later apply could remove.
 */
const IMPOSSIBLE_VERSION = '1';

type Strategy = NonNullable<ManifestConfig['updateStrategy']>;
const CREATE_ONLY: Strategy = { type: 'CreateOnly' };
const UPDATE: Strategy = { type: 'Update' };
const APPLY: Strategy = { type: 'ServerSideApply', serverSideApply: { force: true } };

/** One manifest as it will be in a work. */
export interface Slot {
  id: string;
  manifest: KubeObject;
  size: number;
  /** Missing for a lookup. */
  config?: ManifestConfig;
  isOrphaned: boolean;
}

/** How far the agent may go with an object. Only `own` lets it delete one. */
type Mode = 'probe' | 'guard' | 'merge' | 'own';

const annotationPath = (name: string): string => `.metadata.annotations.${name.replaceAll('.', '\\.')}`;
const atVersion = (manifest: KubeObject, resourceVersion: string | undefined): KubeObject => ({
  ...manifest,
  metadata: { ...manifest.metadata, resourceVersion },
});
const slot = (manifest: KubeObject, config: ManifestConfig | undefined, isOrphaned: boolean): Slot => ({
  id: idOf(manifest),
  manifest,
  size: sizeOf(manifest),
  config,
  isOrphaned,
});

function modeOf(item: Item, entry: Entry | undefined): Mode {
  const { uid, marker } = entry?.feedback ?? {};
  if (marker === item.marker || (entry && isClaimed(entry))) return 'own';
  // The stock agent may not patch a CRD.
  if (uid === undefined) return isCrd(item.manifest) ? 'guard' : 'probe';
  return (marker === undefined ? item.overwrite : undefined) ?? 'guard';
}

function render(item: Item, mode: Mode): Slot {
  const { resource, manifest } = item;
  if (!resource) {
    const { apiVersion, kind, metadata } = manifest;
    const lookup = { apiVersion, kind, metadata: { name: LOOKUP_NAME, namespace: metadata.namespace } };
    return { ...slot(atVersion(lookup, IMPOSSIBLE_VERSION), undefined, true), id: `${groupOf(manifest)}/${kind}` };
  }
  const identity = [
    { name: 'uid', path: '.metadata.uid' },
    { name: 'marker', path: annotationPath(MARKER_ANNOTATION) },
  ];
  const health = [{ name: 'content', path: annotationPath(CONTENT_ANNOTATION) }, ...readinessPaths(manifest)];
  const jsonPaths = { probe: identity, guard: identity, merge: [...identity, ...health], own: health }[mode];
  const update = isCrd(manifest) || (item.replaces && mode === 'own') ? UPDATE : APPLY;
  const config: ManifestConfig = {
    resourceIdentifier: identifierOf(resource, manifest),
    updateStrategy: { probe: APPLY, guard: CREATE_ONLY, merge: update, own: update }[mode],
    feedbackRules: [{ type: 'JSONPaths', jsonPaths }],
  };
  if (mode === 'probe') return slot(atVersion(manifest, IMPOSSIBLE_VERSION), config, true);
  return slot(mode === 'merge' ? withoutOwnership(manifest) : manifest, config, mode !== 'own' || isKept(manifest));
}

/** Most clusters get the very same slot. */
const rendered = new WeakMap<Item, Partial<Record<Mode, Slot>>>();

/** An object is created if it is missing, and updated or deleted only once the agent has shown it to be ours. */
export function slotFor(item: Item, entry: Entry | undefined): Slot {
  const slots = rendered.get(item) ?? {};
  rendered.set(item, slots);
  const mode = modeOf(item, entry);
  return (slots[mode] ??= render(item, mode));
}

export function namespaceSlot(manifest: KubeObject): Slot {
  return slot(manifest, { resourceIdentifier: identifierOf(Namespace, manifest), updateStrategy: CREATE_ONLY }, true);
}

function hasAppliedOwnership(work: ManifestWork): boolean {
  const { annotations, generation = 0 } = work.metadata;
  return appliedGeneration(work) >= Math.min(Number(annotations?.[OWNERSHIP_ANNOTATION] ?? 0), generation);
}

/**
 * The agent deletes or leaves an object according to what it last applied. Returns the slot that an entry must keep
 * until that is right, or undefined once it can be taken out of its work.
 */
export function partingSlot(entry: Entry, mustStay: boolean): Slot | undefined {
  const { work, manifest, config } = entry;
  const isTakenUp = work.metadata.finalizers?.includes(WORK_FINALIZER) ?? false;
  if (!config || !isTakenUp) return undefined;

  const stays = mustStay || isKept(manifest);
  if (!stays && !isClaimed(entry)) {
    const promoted = { ...config, updateStrategy: isCrd(manifest) ? UPDATE : APPLY };
    if (isSeenOurs(entry)) return slot(atVersion(manifest, undefined), promoted, false);
    const isUnheard = entry.feedback.uid === undefined && statusSays(entry, 'Available') !== false;
    return isProbing(entry) && isUnheard && statusSays(entry, 'Applied') !== false
      ? slot(manifest, config, true)
      : undefined;
  }
  if (entry.isOrphaned !== stays || !hasAppliedOwnership(work)) return slot(manifest, config, stays);

  // An apply that fails leaves the agent's owner reference on the object. CreateOnly takes it off regardless.
  const wasEverOwned = work.metadata.annotations?.[OWNERSHIP_ANNOTATION] !== undefined;
  const isFailing = !isProbing(entry) && statusSays(entry, 'Applied') === false && statusSays(entry, 'Available');
  const isAtRisk = isFailing && (!isGuarded(entry) || entry.feedback.content !== undefined);
  return stays && wasEverOwned && isAtRisk && !isCrd(manifest)
    ? slot(manifest, { ...config, updateStrategy: CREATE_ONLY }, true)
    : undefined;
}
