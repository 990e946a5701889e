import type { ObservabilityActivities as Activities } from '../../activities/observability/index.ts';
import type { Removal } from '../../activities/observability/intent.ts';
import { paused, startOver, type Outcome } from '../outcome.ts';
import { hubStep } from '../steps.ts';
import { contested, deletedRepeatedly, MANUAL, NOT_SELECTED, placed, waiting } from './placement-reports.ts';
import { awaitingCleanup, awaitingFinalizers, removed, restoring } from './removal-reports.ts';

/** A work that has to be created this often is being deleted by someone who will not stop. */
const MAX_CREATIONS = 4;
const CREATION_WINDOW_MS = 10 * 60_000;

export interface ClusterMemory {
  workCreatedAt?: number[];
  /** Whether the add-on was taken off without the agent's cleanup. */
  cleanupSkipped?: boolean;
}

export async function serveCluster(name: string, memory: ClusterMemory): Promise<Outcome> {
  const creations = (memory.workCreatedAt ?? []).filter((at) => Date.now() - at < CREATION_WINDOW_MS);
  const found = await hubStep<Activities>('Place the add-on').placeAddon(name, creations.length < MAX_CREATIONS);
  switch (found.state) {
    case 'placed':
      memory.workCreatedAt = found.wasCreated ? [...creations, Date.now()] : creations;
      memory.cleanupSkipped = undefined;
      return placed(found);
    case 'unwanted':
      memory.workCreatedAt = undefined;
      return takeOff(name, found, memory);
    case 'waiting':
      return waiting(name, found.for);
    case 'contested':
      return contested(found.rival);
    case 'workMissing':
      return deletedRepeatedly(name, Math.min(...creations) + CREATION_WINDOW_MS);
    case 'manual':
      return MANUAL;
    case 'paused':
      return paused(found.pause);
    case 'unselected':
      return NOT_SELECTED;
  }
}

/** The agent cleans up first, and only then loses its work and its access. */
async function takeOff(name: string, { reason, force }: Removal, memory: ClusterMemory): Promise<Outcome> {
  const withdrawal = await hubStep<Activities>('Withdraw the ObservabilityAddon').withdrawAddon(name);
  if (!withdrawal) return startOver();
  if (withdrawal.state === 'absent') return removed(name, reason, withdrawal.kept, memory.cleanupSkipped);
  if (withdrawal.state === 'contested') return contested(withdrawal.rival);
  if (withdrawal.state === 'restoring') return restoring(withdrawal.until);

  const { cleaning, hasAgent } = withdrawal;
  if (cleaning) {
    if (hasAgent && !force && Date.now() < cleaning.dueAt) return awaitingCleanup(name, reason, cleaning);
    const released = await hubStep<Activities>("Remove the agent's finalizer").releaseAgentFinalizer(name);
    if (!released) return startOver();
    memory.cleanupSkipped = true;
    if (released.held) return awaitingFinalizers(reason, released.held);
  }

  const rest = await hubStep<Activities>('Delete the work, the add-on and its bindings').removeAddon(name);
  if (!rest) return startOver();
  return rest.lingering
    ? awaitingFinalizers(reason, rest.lingering)
    : removed(name, reason, rest.kept, memory.cleanupSkipped);
}
