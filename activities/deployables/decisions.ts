import { Problem } from '../../kube/problem.ts';
import { recordHistory } from '../shared/history.ts';
import { INVALID_REQUEST } from '../shared/requests.ts';
import type { StateStore } from '../shared/state-store.ts';
import { approveRemovals } from './brake.ts';
import { FAMILY } from './names.ts';
import { bar, editRecord, lastGood, markGood, whyBarred, type DeployableRecord } from './record.ts';

const refusal = (key: string, fault: string, nextAction?: string): Problem =>
  new Problem(INVALID_REQUEST, `${FAMILY}:${key}: ${fault}`, { nextAction });

function awaited({ current, progress, removals, abandoned }: DeployableRecord): string {
  const ids = [progress?.nextApproval && current, removals.held?.id, abandoned?.id].filter(Boolean);
  return ids.length > 0 ? `what can be approved is ${ids.join(' and ')}` : 'nothing awaits approval';
}

/** Approves a revision's next gated stage, or one exact list of removals. Returns what that was. */
export async function approve(store: StateStore, key: string, id: string, by: string): Promise<string> {
  const { result } = await editRecord(store, key, (record) => {
    const { current, progress, removals, abandoned } = record;
    if (abandoned?.id === id) {
      abandoned.isApproved = true;
      return 'the removal of what it left behind';
    }
    if (removals.held?.id === id) return approveRemovals(removals);
    if (whyBarred(record, id) !== undefined)
      throw refusal(key, `revision ${id} is barred`, 'To roll it out again, use fleetwright approve --retry.');
    if (id !== current || !progress?.nextApproval) throw refusal(key, `${id} is not held; ${awaited(record)}`);
    progress.approvals[progress.nextApproval] = by;
    return `stage ${progress.nextApproval} of revision ${id}`;
  });
  return result;
}

/** Lets a barred revision roll out again, from its first stage. */
export async function retry(store: StateStore, key: string, revision: string): Promise<string> {
  await editRecord(store, key, (record) => {
    if (whyBarred(record, revision) === undefined) throw refusal(key, `revision ${revision} is not barred`);
    record.barred = record.barred.filter((entry) => entry.revision !== revision);
  });
  return `another rollout of revision ${revision}`;
}

/** Bars the current revision and returns to `revision`. Naming the current one means the last good one before it. */
export async function rollBack(
  store: StateStore,
  key: string,
  revision: string | undefined,
  by: string,
): Promise<{ from: string; to: string }> {
  const { result } = await editRecord(store, key, (record) => {
    const from = record.current;
    const earlier = record.good.filter((id) => id !== from);
    if (!from || earlier.length === 0) throw refusal(key, 'it has no earlier revision that was ready');
    if (revision !== undefined && revision !== from && !earlier.includes(revision))
      throw refusal(key, `${revision} is not one of its earlier good revisions: ${earlier.toReversed().join(', ')}`);
    if (whyBarred(record, from) === undefined) bar(record, from, `${by} rolled it back`);
    if (revision !== undefined && revision !== from) markGood(record, revision);
    return { from, to: lastGood(record) ?? '' };
  });
  await recordHistory(store, { target: `${FAMILY}:${key}`, action: 'rollback', by, details: result });
  return result;
}
