import type { KubeClient, WriteOptions } from './client.ts';
import { hasStatus, ignoring } from './errors.ts';
import type { KubeObject } from './objects.ts';

const MAX_ATTEMPTS = 8;

export type MergePatch = Parameters<KubeClient['patch']>[1];

/** Labels or annotations to set; null removes one. */
export type MapChanges = Record<string, string | null>;

export interface MetadataChanges {
  labels?: MapChanges;
  annotations?: MapChanges;
  addFinalizers?: readonly string[];
  removeFinalizers?: readonly string[];
}

export async function retryOnConflict<T>(write: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write(attempt);
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/**
 * Patches an object that others write too. `plan` returns the patch, or undefined if none is needed, and is asked
 * again whenever another writer got there first. Returns the latest object, or undefined if it is gone or has been
 * replaced by another of the same name.
 */
export function edit<T extends KubeObject>(
  client: KubeClient,
  live: T,
  plan: (current: T) => MergePatch | undefined,
  options?: WriteOptions,
): Promise<T | undefined> {
  return retryOnConflict(async (attempt) => {
    const current = attempt === 1 && live.metadata.resourceVersion ? live : await client.get(live);
    if (!current || (live.metadata.uid && current.metadata.uid !== live.metadata.uid)) return undefined;
    const patch = plan(current);
    return patch ? ignoring([404], client.patch(current, patch, options)) : current;
  });
}

function differing(changes: MapChanges = {}, current: MapChanges = {}): MapChanges | undefined {
  const entries = Object.entries(changes).filter(([key, value]) => (current[key] ?? null) !== value);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The merge patch that makes `changes` hold, or undefined if they already do. */
export function metadataPatch({ metadata }: KubeObject, changes: MetadataChanges): MergePatch | undefined {
  const { addFinalizers = [], removeFinalizers = [] } = changes;
  const before = metadata.finalizers ?? [];
  const after = [...new Set([...before, ...addFinalizers])].filter((name) => !removeFinalizers.includes(name));
  const patch = {
    labels: differing(changes.labels, metadata.labels),
    annotations: differing(changes.annotations, metadata.annotations),
    finalizers: after.join() === before.join() ? undefined : after,
  };
  return Object.values(patch).some(Boolean) ? { metadata: patch } : undefined;
}

/** Changes labels, annotations and finalizers, keeping everyone else's. */
export function editMetadata<T extends KubeObject>(
  client: KubeClient,
  live: T,
  changes: MetadataChanges,
): Promise<T | undefined> {
  return edit(client, live, (current) => metadataPatch(current, changes));
}
