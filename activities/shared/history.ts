import { timestamp } from '../../kube/objects.ts';
import type { StateStore } from './state-store.ts';

const GROUP = 'history';
export const MAX_HISTORY_ENTRIES = 500;

export interface HistoryEntry {
  at: string;
  /** A workflow id, or a cluster name for what concerns all of its workflows. */
  target: string;
  action: string;
  by: string;
  /** The request's own fields, such as `reason`, `force` or `revision`. */
  details?: object;
}

/**
 * Notes who did what. It is kept in the cluster, so it outlasts runs, upgrades and Temporal's retention. The request has
 * taken effect by now, so failing to record it, as for a user who may not write Fleetwright's Secrets, fails nothing.
 */
export async function recordHistory(store: StateStore, entry: Omit<HistoryEntry, 'at'>): Promise<void> {
  const added = { at: timestamp(), ...entry };
  await store
    .update<HistoryEntry[]>(`${GROUP}/${entry.target}`, (entries = []) =>
      [...entries, added].slice(-MAX_HISTORY_ENTRIES),
    )
    .catch(() => undefined);
}

/** Oldest first. Without `targets`, the whole fleet's. */
export async function readHistory(store: StateStore, targets?: string[]): Promise<HistoryEntry[]> {
  const records = targets
    ? await Promise.all(targets.map((target) => store.read<HistoryEntry[]>(`${GROUP}/${target}`)))
    : await store.readAll<HistoryEntry[]>(GROUP);
  return records.flatMap((entries) => entries ?? []).sort((a, b) => a.at.localeCompare(b.at));
}
