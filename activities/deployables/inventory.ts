import PQueue from 'p-queue';
import type { KubeClient } from '../../kube/client.ts';
import type { TypeName } from '../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../kube/objects.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import type { StateStore } from '../shared/state-store.ts';
import { isMarkedBy } from './hub-object.ts';
import { hostingKeyOf, idOf, SYNCED_LABEL } from './names.ts';

export const INVENTORY_GROUP = 'deployable-objects';

/** An object on the hub that a Deployable has, or was about to have. */
export interface Listed extends KubeObject {
  /** Somebody else's, so it carries no label to watch for. */
  foreign?: true;
}

export const inventoryKeyOf = (key: string): string => `${INVENTORY_GROUP}/${key}`;

export function listed({ apiVersion, kind, metadata: { name, namespace } }: KubeObject, isForeign = false): Listed {
  return { apiVersion, kind, metadata: { name, namespace }, ...(isForeign && { foreign: true }) };
}

export async function readInventory(store: StateStore, key: string): Promise<Listed[]> {
  return (await store.read<Listed[]>(inventoryKeyOf(key))) ?? [];
}

/** `change` edits the entries, which are keyed by id. An empty inventory is not stored. */
export async function editInventory(
  store: StateStore,
  key: string,
  change: (entries: Map<string, Listed>) => void,
): Promise<Listed[]> {
  const stored = await store.update<Listed[], Listed[] | undefined>(inventoryKeyOf(key), (current = []) => {
    const entries = new Map(current.map((entry) => [idOf(entry), entry]));
    change(entries);
    return entries.size > 0 ? [...entries.values()] : undefined;
  });
  return stored ?? [];
}

export function addToInventory(store: StateStore, key: string, objects: KubeObject[]): Promise<Listed[]> {
  return editInventory(store, key, (entries) => {
    for (const object of objects) if (!entries.has(idOf(object))) entries.set(idOf(object), listed(object));
  });
}

async function listableKinds(hub: KubeClient): Promise<TypeName[]> {
  const get = <T>(path: string): Promise<T> => hub.request<T>({ method: 'GET', path, action: `discover ${path}` });
  const { groups } = await get<{ groups: { preferredVersion: { groupVersion: string } }[] }>('/apis');
  const kindsOf = async (apiVersion: string): Promise<TypeName[]> => {
    const path = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const { resources } = await get<{ resources: { kind: string; verbs?: string[] }[] }>(path);
    return resources
      .filter(({ kind, verbs }) => kind !== 'Event' && verbs?.includes('watch'))
      .map(({ kind }) => ({ apiVersion, kind }));
  };
  const versions = ['v1', ...groups.map(({ preferredVersion }) => preferredVersion.groupVersion)];
  return (await Promise.all(versions.map((version) => kindsOf(version).catch(() => [])))).flat();
}

/**
 * Puts every object on the hub that carries a Deployable's marker back into that Deployable's inventory, so that it can
 * be pruned even if the inventory was lost. A kind that cannot be read is passed over: that only leaves objects in place.
 */
export async function harvest({ hub, store }: Dependencies): Promise<string[]> {
  const list = (kind: TypeName) => (): Promise<KubeObject[]> =>
    hub.list(kind, { labelSelector: SYNCED_LABEL, metadataOnly: true }).catch(() => []);
  const found = new Map<string, KubeObject[]>();
  for (const object of (await new PQueue({ concurrency: 4 }).addAll((await listableKinds(hub)).map(list))).flat()) {
    const key = hostingKeyOf(object);
    if (key && isMarkedBy(key, object) && !isDeleting(object)) found.set(key, [...(found.get(key) ?? []), object]);
  }
  const harvested = [];
  for (const [key, objects] of found) {
    const known = new Set((await readInventory(store, key)).map(idOf));
    if (objects.every((object) => known.has(idOf(object)))) continue;
    await addToInventory(store, key, objects);
    harvested.push(key);
  }
  return harvested;
}
