import { hashOf } from '../../kube/objects.ts';
import { some } from '../../kube/text.ts';
import { plural } from './names.ts';
import type { Removals } from './record.ts';

const FREE_CLUSTERS = 5;
const FREE_SHARE = 0.1;
const COUNTED_MS = 10 * 60_000;

export interface RemovalRequest {
  /** Clusters that have works and are not selected. */
  unwanted: string[];
  /** How many clusters are still selected. */
  targets: number;
  graceMs: number;
  now: number;
  /** The selection may be incomplete, so nothing goes and no grace begins. */
  isUnsure?: boolean;
}

export interface RemovalPlan {
  due: string[];
  inGrace: string[];
  graceEndsAt?: number;
  held?: Removals['held'];
}

export const removalIdOf = (what: unknown): string => `removal-${hashOf(what).slice(0, 10)}`;

/** Decides which clusters lose their objects now, and notes the decision in `state`. */
export function planRemovals(state: Removals, request: RemovalRequest): RemovalPlan {
  const { unwanted, targets, graceMs, now, isUnsure } = request;
  const known = new Map(Object.entries(state.pending));
  const pending = unwanted
    .filter((name) => !isUnsure || known.has(name))
    .sort()
    .map((name) => [name, known.get(name) ?? { since: now }] as const);
  state.pending = Object.fromEntries(pending);
  const asking = pending.filter(([, { cleared }]) => !cleared).map(([name]) => name);

  // While a list is held the count stands still: waiting ten minutes must not stand in for an approval.
  if (asking.length > 0 && !state.held)
    state.recent = Object.fromEntries(Object.entries(state.recent).filter(([, at]) => now - at < COUNTED_MS));
  const counted = new Set([...asking, ...Object.keys(state.recent)]).size;
  const isTooMany = asking.length > 0 && counted > FREE_CLUSTERS && counted > FREE_SHARE * (targets + counted);
  state.held = isTooMany ? { id: removalIdOf(asking), clusters: asking } : undefined;

  const plan: RemovalPlan = { due: [], inGrace: [], held: state.held };
  for (const [name, entry] of pending) {
    if (isTooMany && !entry.cleared) continue;
    const endsAt = entry.since + graceMs;
    if (endsAt > now || isUnsure) {
      plan.inGrace.push(name);
      if (!isUnsure) plan.graceEndsAt = Math.min(plan.graceEndsAt ?? endsAt, endsAt);
      continue;
    }
    if (!entry.cleared) state.recent[name] = now;
    entry.cleared = true;
    plan.due.push(name);
  }
  return plan;
}

export function approveRemovals(state: Removals): string {
  const clusters = state.held?.clusters ?? [];
  for (const name of clusters) state.pending[name] = { since: state.pending[name]?.since ?? 0, cleared: true };
  state.recent = {};
  state.held = undefined;
  return `the removal from ${plural(clusters.length, 'cluster')}: ${some(clusters)}`;
}
