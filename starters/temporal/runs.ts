import { WorkflowNotFoundError, type Client, type WorkflowExecutionInfo } from '@temporalio/client';
import { familyNamed } from '../../workers/families/index.ts';
import { KEYWORD_ATTRIBUTES, STATUS_QUERY, WAKE_SIGNAL, type WorkflowInput } from '../../workflows/contract.ts';
import { escapeMarkdown } from '../../workflows/details.ts';
import { describeIfExists } from './binding.ts';
import { workflowIdOf, type WorkflowRef } from './workflow-ids.ts';

/** Undefined for a family that this release does not have. */
export function refOfRun({
  workflowId,
  memo,
}: Pick<WorkflowExecutionInfo, 'workflowId' | 'memo'>): WorkflowRef | undefined {
  const family = familyNamed(workflowId.slice(0, workflowId.indexOf(':')));
  return family && typeof memo?.key === 'string' ? { family, key: memo.key } : undefined;
}

/** Wakes a workflow, starting it if it is not running. With `replacesRun`, that run is ended in the same stroke. */
export async function startOrWake(
  temporal: Client,
  taskQueue: string,
  ref: WorkflowRef,
  replacesRun?: string,
): Promise<void> {
  const { family, key } = ref;
  const cluster = family.clusterOf(key);
  const attributes = { family: family.name, cluster, health: 'Progressing', phase: 'Starting' };
  await temporal.workflow.signalWithStart(family.workflowType, {
    workflowId: workflowIdOf(ref),
    workflowIdConflictPolicy: replacesRun ? 'TERMINATE_EXISTING' : 'USE_EXISTING',
    taskQueue,
    args: [{ family: family.name, key, cluster, replacesRun } satisfies WorkflowInput],
    signal: WAKE_SIGNAL,
    memo: { key, ...(replacesRun && { replacesRun }) },
    staticSummary: escapeMarkdown(`Fleetwright: ${family.section} of ${key.slice(0, 100)}`),
    staticDetails: 'Current details say what is awaited. Send `pause`, `resume` or `wake` from More Actions.',
    typedSearchAttributes: Object.entries(attributes).flatMap(([field, value]) =>
      value
        ? [{ key: { name: KEYWORD_ATTRIBUTES[field as keyof typeof attributes], type: 'KEYWORD' as const }, value }]
        : [],
    ),
  });
}

/** False if it is not running. */
export async function wakeIfRunning(temporal: Client, workflowId: string): Promise<boolean> {
  try {
    await temporal.workflow.getHandle(workflowId).signal(WAKE_SIGNAL);
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/**
 * Moves a workflow that another build is running to this one, and returns whether there was one. The new run picks up
 * the old one's unstored requests.
 */
export async function takeOver(temporal: Client, taskQueue: string, ref: WorkflowRef): Promise<boolean> {
  const current = await describeIfExists(temporal, workflowIdOf(ref));
  if (current?.status.name !== 'RUNNING' || current.taskQueue === taskQueue) return false;
  await startOrWake(temporal, taskQueue, ref, current.runId);
  return true;
}

/** A query is answered only once a worker has dealt with the signals before it. */
export async function awaitWorker(temporal: Client, workflowId: string, timeoutMs: number): Promise<void> {
  await temporal
    .withDeadline(Date.now() + timeoutMs, () => temporal.workflow.getHandle(workflowId).query(STATUS_QUERY))
    .catch(() => undefined);
}
