import type { StateStore } from '../shared/state-store.ts';
import type { RevisionStore } from './revision.ts';

export const RECORD_GROUP = 'deployables';
const GOOD_REVISIONS_KEPT = 5;
const BARS_KEPT = 100;

/** How far the current revision has come. Times are milliseconds since the epoch. */
export interface Progress {
  passed: string[];
  /** Who approved each stage. */
  approvals: Record<string, string>;
  /** The stage that an approval of this revision would open. */
  nextApproval?: string;
  soak?: { stage: string; since: number };
  /** Since when each cluster has had the revision without being ready. */
  unready: Record<string, number>;
  /** Since when each of those has reported an error. */
  failing?: Record<string, number>;
  /** Since when each cluster's works could not be written. It is overdue once a try past the deadline has failed too. */
  unwritten?: Record<string, { since: number; isOverdue?: true }>;
}

export interface Removals {
  /** Clusters that are no longer selected but still have works. `cleared` ones are past the brake. */
  pending: Record<string, { since: number; cleared?: true }>;
  /** When each recent removal passed the brake without an approval. */
  recent: Record<string, number>;
  held?: { id: string; clusters: string[] };
}

/** What must outlast Temporal. Which revision each cluster has is on its works. */
export interface DeployableRecord {
  /** The revision that the Deployable asks for. */
  current?: string;
  /** Every stored revision. */
  revisions: string[];
  /** Revisions that proved good, the latest last. */
  good: string[];
  barred: { revision: string; reason: string }[];
  progress?: Progress;
  removals: Removals;
  /** Whether there may be works. */
  placed?: boolean;
  /** Objects that were dropped from the template and left on managed clusters. */
  kept?: string[];
  /** Set once the Deployable has vanished without its finalizer having run. */
  abandoned?: { id: string; isApproved?: true };
}

export const emptyRecord = (): DeployableRecord => ({
  revisions: [],
  good: [],
  barred: [],
  removals: { pending: {}, recent: {} },
});

export const recordKeyOf = (key: string): string => `${RECORD_GROUP}/${key}`;

export function readRecord(store: StateStore, key: string): Promise<DeployableRecord | undefined> {
  return store.read(recordKeyOf(key));
}

/** `change` edits the record in place. It runs again if an approval or a rollback was stored meanwhile. */
export async function editRecord<T>(
  store: StateStore,
  key: string,
  change: (record: DeployableRecord) => T,
): Promise<{ record: DeployableRecord; result: T }> {
  let result: T | undefined;
  const record = await store.update<DeployableRecord>(recordKeyOf(key), (stored = emptyRecord()) => {
    result = change(stored);
    return stored;
  });
  return { record, result: result as T };
}

export function setCurrent(record: DeployableRecord, revision: string): void {
  if (!record.revisions.includes(revision)) record.revisions.push(revision);
  if (record.current !== revision) Object.assign(record, { current: revision, progress: undefined });
}

export const lastGood = (record: DeployableRecord): string | undefined => record.good.at(-1);

export function whyBarred({ barred }: DeployableRecord, revision: string | undefined): string | undefined {
  return barred.find((entry) => entry.revision === revision)?.reason;
}

/** Where the fleet is heading. Undefined if the current revision is barred and none was ever good. */
export function wantedRevision(record: DeployableRecord): string | undefined {
  return whyBarred(record, record.current) === undefined ? record.current : lastGood(record);
}

export function markGood(record: DeployableRecord, revision: string): void {
  if (whyBarred(record, revision) !== undefined) return;
  record.good = [...record.good.filter((other) => other !== revision), revision].slice(-GOOD_REVISIONS_KEPT);
  record.progress = undefined;
}

export function bar(record: DeployableRecord, revision: string, reason: string): void {
  record.barred = [...record.barred, { revision, reason: reason.slice(0, 600) }].slice(-BARS_KEPT);
  record.good = record.good.filter((other) => other !== revision);
  record.progress = undefined;
}

/** Deletes the revisions that nothing runs and nothing could return to. */
export async function dropUnusedRevisions(
  store: StateStore,
  revisions: RevisionStore,
  key: string,
  record: DeployableRecord,
  inUse: Set<string>,
): Promise<void> {
  const unused = record.revisions.filter((id) => id !== record.current && !record.good.includes(id) && !inUse.has(id));
  if (unused.length === 0) return;
  await revisions.delete(key, unused);
  await editRecord(store, key, (latest) => (latest.revisions = latest.revisions.filter((id) => !unused.includes(id))));
}
