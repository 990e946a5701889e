import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import PQueue from 'p-queue';
import type { Dependencies } from '../../activities/shared/dependencies.ts';
import { ignoring } from '../../kube/errors.ts';
import { FAMILIES } from '../../workers/families/index.ts';
import { LEADER_WORKFLOW_ID } from '../../workflows/contract.ts';
import { describeIfExists } from '../temporal/binding.ts';
import { workflowIdOf } from '../temporal/workflow-ids.ts';
import { listAll } from './statuses.ts';

const POLL_MS = 100;
const CONCURRENCY = 16;
/** A step whose run was replaced or lost learns of that from a heartbeat within this time, and writes no more. */
const ORPHANED_STEP_MS = 10_000;

const stepsOf = (run: WorkflowExecutionDescription | undefined): string[] =>
  (run?.raw.pendingActivities ?? []).map(({ activityId }) => `${run?.runId ?? ''}/${activityId ?? ''}`);

const outlastOrphansOf = ({ startTime }: WorkflowExecutionDescription): Promise<void> =>
  sleep(Math.max(0, Math.min(startTime.getTime() + ORPHANED_STEP_MS - Date.now(), ORPHANED_STEP_MS)));

/** Any later step reads the pauses that are stored by now. False if an earlier one outlasts the deadline. */
export async function outlastSteps(temporal: Client, id: string, deadline: number): Promise<boolean> {
  const run = await describeIfExists(temporal, id);
  if (run?.memo?.replacesRun) await outlastOrphansOf(run);
  let earlier = stepsOf(run);
  while (earlier.length > 0 && Date.now() < deadline) {
    await sleep(POLL_MS);
    const current = stepsOf(await describeIfExists(temporal, id));
    earlier = earlier.filter((step) => current.includes(step));
  }
  return earlier.length === 0;
}

/** A young election may mean that Temporal has lost its data, and with it all knowledge of the steps under way. */
export async function outlastLostSteps(temporal: Client): Promise<boolean> {
  const election = await describeIfExists(temporal, LEADER_WORKFLOW_ID);
  if (election) await outlastOrphansOf(election);
  return election !== undefined;
}

/** The same for every workflow that writes for many clusters. The hub names those too new for Temporal's listing. */
export async function outlastFleetWideSteps(
  temporal: Client,
  dependencies: Dependencies,
  deadline: number,
): Promise<boolean> {
  const found = FAMILIES.map(async (family) => {
    if (!family.fleetWideKeys) return [];
    const [listed, keys = []] = await Promise.all([
      listAll(temporal, { family: family.name }),
      ignoring([403], family.fleetWideKeys(dependencies)),
    ]);
    return [...listed.map(({ id }) => id), ...keys.map((key) => workflowIdOf({ family, key }))];
  });
  const ids = [...new Set((await Promise.all(found)).flat())];
  const queue = new PQueue({ concurrency: CONCURRENCY });
  return (await queue.addAll(ids.map((id) => () => outlastSteps(temporal, id, deadline)))).every(Boolean);
}
