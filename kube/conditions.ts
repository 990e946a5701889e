import type { KubeClient } from './client.ts';
import { edit } from './edit.ts';
import { timestamp, type KubeObject } from './objects.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export interface WithConditions extends KubeObject {
  status?: { conditions?: Condition[] };
}

export function conditionOf(object: WithConditions | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isTrue(object: WithConditions | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}

/** True, and about the object's current spec rather than an earlier one. */
export function isCurrentlyTrue(object: WithConditions | undefined, type: string): boolean {
  const condition = conditionOf(object, type);
  return condition?.status === 'True' && condition.observedGeneration === object?.metadata.generation;
}

/** `existing` with `updates` merged in by type, or undefined if that changes nothing. */
export function mergeConditions(existing: Condition[] = [], updates: Condition[]): Condition[] | undefined {
  const merged = new Map(existing.map((condition) => [condition.type, condition]));
  let changed = false;
  for (const update of updates) {
    const old = merged.get(update.type);
    const fields = ['status', 'reason', 'message', 'observedGeneration'] as const;
    if (old && fields.every((field) => (old[field] ?? '') === (update[field] ?? ''))) continue;
    const since = old?.status === update.status ? old.lastTransitionTime : update.lastTransitionTime;
    merged.set(update.type, { ...update, lastTransitionTime: since ?? timestamp() });
    changed = true;
  }
  return changed ? [...merged.values()] : undefined;
}

/** Sets conditions on the status subresource, keeping other writers' entries. Writes only on a difference. */
export function setConditions<T extends WithConditions>(
  client: KubeClient,
  live: T,
  ...updates: Condition[]
): Promise<T | undefined> {
  const plan = (current: T): { status: object } | undefined => {
    const conditions = mergeConditions(current.status?.conditions, updates);
    return conditions && { status: { conditions } };
  };
  return edit(client, live, plan, { subresource: 'status' });
}
