import { timestamp, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { INVALID_REQUEST } from '../shared/requests.ts';
import type { ProviderContext } from './context.ts';
import { shorten } from './findings.ts';
import { FAMILY } from './names.ts';
import type { Contents, RevisionInfo } from './revision.ts';

export const RECORD_GROUP = 'providers';
const REVISION_GROUP = 'provider-revisions';
const MAX_HISTORY = 16;

export const STAGES = ['crds', 'objects', 'deployments'] as const;
export type Stage = (typeof STAGES)[number];

export interface Clock {
  stage: Stage;
  since: string;
}

/** `isAdopted` marks an object that existed before, until a revision that has it becomes ready. */
export type InventoryEntry = KubeObject & { isAdopted?: boolean };

export interface Rollout extends RevisionInfo {
  isRollback?: boolean;
  /** The furthest stage that has had to wait, and since when. Its deadline counts from there. */
  waiting?: Clock;
  /** The stage whose requests now fail, or that waits again after it had passed. It has a deadline of its own. */
  setback?: Clock;
  /** Why it was not rolled back at its deadline. */
  heldBecause?: string;
}

/** All that is remembered about one provider. */
export interface ProviderRecord {
  /** The last revision that became ready. */
  good?: RevisionInfo;
  rollout?: Rollout;
  barred: (RevisionInfo & { why: string })[];
  /** A reference to each object that any revision may have made, and that has not been pruned. */
  inventory: InventoryEntry[];
  /** One line per event, newest first. */
  history: string[];
  repairs: string[];
}

const EMPTY: ProviderRecord = { barred: [], inventory: [], history: [], repairs: [] };

export const describeRevision = ({ id, version }: RevisionInfo): string => (version ? `${id} (${version})` : id);

export const withEvent = (history: string[], text: string): string[] =>
  [`${timestamp()} ${text}`, ...history].slice(0, MAX_HISTORY);

export function referenceTo({ apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, uid } };
}

export async function readRecord({ store }: Dependencies, key: string): Promise<ProviderRecord> {
  return { ...EMPTY, ...(await store.read<ProviderRecord>(`${RECORD_GROUP}/${key}`)) };
}

export function updateRecord(
  { store }: Dependencies,
  key: string,
  change: (record: ProviderRecord) => Partial<ProviderRecord>,
): Promise<ProviderRecord> {
  return store.update<ProviderRecord>(`${RECORD_GROUP}/${key}`, (stored) => {
    const record = { ...EMPTY, ...stored };
    return { ...record, ...change(record) };
  });
}

const revisionKey = (key: string, id: string): string => `${REVISION_GROUP}/${key}/${id}`;

/** A revision's objects are kept, since its ConfigMap is overwritten by the very upgrade that may need undoing. */
export async function saveRevision(
  context: ProviderContext,
  key: string,
  id: string,
  contents: Contents,
): Promise<void> {
  await context.store.update(revisionKey(key, id), () => contents);
  context.revisions.set(revisionKey(key, id), contents);
}

export async function loadRevision(
  { store, revisions }: ProviderContext,
  key: string,
  info: RevisionInfo | undefined,
): Promise<Contents | undefined> {
  if (!info) return undefined;
  const name = revisionKey(key, info.id);
  const contents = revisions.get(name) ?? (await store.read<Contents>(name));
  revisions.set(name, contents);
  return contents;
}

export async function dropUnusedRevisions({ store }: Dependencies, key: string, record: ProviderRecord): Promise<void> {
  const inUse = [record.good, record.rollout].map((info) => info && revisionKey(key, info.id));
  for (const name of await store.keys(REVISION_GROUP))
    if (name.startsWith(revisionKey(key, '')) && !inUse.includes(name)) await store.delete(name);
}

/** Lets a revision that was rolled back be tried again. */
export async function liftBar(dependencies: Dependencies, key: string, id: string, by: string): Promise<void> {
  await updateRecord(dependencies, key, ({ barred, history }) => {
    if (!barred.some((revision) => revision.id === id))
      throw new Problem(INVALID_REQUEST, `${FAMILY}:${key} has no barred revision ${id}`);
    return {
      barred: barred.filter((revision) => revision.id !== id),
      history: withEvent(history, `${id} approved by ${shorten(by, 100)}`),
    };
  });
}
