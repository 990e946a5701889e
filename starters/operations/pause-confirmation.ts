import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import PQueue from 'p-queue';
import { FAMILIES } from '../../workers/families/index.ts';
import { describeIfExists } from '../temporal/binding.ts';
import { listAll } from './statuses.ts';

const POLL_MS = 100;
const CONCURRENCY = 16;

async function stepsUnderWay(temporal: Client, id: string): Promise<string[]> {
  const run = await describeIfExists(temporal, id);
  return (run?.raw.pendingActivities ?? []).map(({ activityId }) => `${run?.runId ?? ''}/${activityId ?? ''}`);
}

/**
 * Waits out the steps that are under way in workflows that write for many clusters. Any later step reads the pauses
 * that are stored by now. False if one outlasts `timeoutMs`.
 */
export async function outlastFleetWideSteps(temporal: Client, timeoutMs: number): Promise<boolean> {
  const deadline = Date.now() + timeoutMs;
  const families = FAMILIES.filter(({ spansClusters }) => spansClusters).map(({ name }) => name);
  const outlast = async (id: string): Promise<boolean> => {
    let earlier = await stepsUnderWay(temporal, id);
    while (earlier.length > 0 && Date.now() < deadline) {
      await sleep(POLL_MS);
      const current = await stepsUnderWay(temporal, id);
      earlier = earlier.filter((step) => current.includes(step));
    }
    return earlier.length === 0;
  };
  const running = await listAll(temporal, { families });
  const outcomes = await new PQueue({ concurrency: CONCURRENCY }).addAll(running.map((status) => () => outlast(status.id)));
  return outcomes.every(Boolean);
}
