import { describeObject, type KubeObject } from '../../kube/objects.ts';

export type BlockerReason = 'finalizers' | 'postponed' | 'addOnWork' | 'orphaning' | 'unreachable';

/** What a detach is waiting for. */
export interface Blocker {
  reason: BlockerReason;
  object: string;
  finalizers: string[];
  deletedAt?: number;
  /** How many more objects wait with it. */
  others: number;
}

/** Names the first of `objects`, or is undefined if there are none. */
export function blockerOf(reason: BlockerReason, objects: KubeObject[]): Blocker | undefined {
  const [first] = objects;
  if (!first) return undefined;
  const { finalizers = [], deletionTimestamp } = first.metadata;
  return {
    reason,
    object: describeObject(first),
    finalizers,
    deletedAt: deletionTimestamp ? Date.parse(deletionTimestamp) : undefined,
    others: objects.length - 1,
  };
}
