import { WorkflowNotFoundError, type Client, type WorkflowExecutionDescription } from '@temporalio/client';
import type { KubeClient } from '../../kube/client.ts';
import { Namespace } from '../../kube/kinds.ts';
import { Problem } from '../../kube/problem.ts';
import { LEADER_WORKFLOW_ID } from '../../workflows/contract.ts';

export const WRONG_HUB = 'Wrong hub';
export const NOT_RUNNING = 'Not running';

/** The hub that a Temporal namespace serves. It is the memo of the leader election, which only one process can start. */
export interface Binding {
  hubId: string;
  /** Fleetwright's own namespace on that hub. */
  namespace: string;
}

export async function hubIdOf(hub: KubeClient): Promise<string> {
  const uid = (await hub.get(Namespace.named('kube-system')))?.metadata.uid;
  if (!uid) throw new Problem('Not a Kubernetes API', 'the hub has no namespace kube-system');
  return uid;
}

export async function describeIfExists(
  temporal: Client,
  workflowId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await temporal.workflow.getHandle(workflowId).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

function checkHub(temporal: Client, election: WorkflowExecutionDescription, hubId: string): Binding {
  const binding = election.memo as unknown as Binding;
  if (binding.hubId === hubId) return binding;
  throw new Problem(
    WRONG_HUB,
    `Temporal namespace ${temporal.options.namespace} serves another hub than the kubeconfig's`,
    {
      nextAction: 'Check KUBECONFIG. Each hub needs a Temporal namespace of its own (TEMPORAL_NAMESPACE).',
    },
  );
}

/** The binding, after checking that it is to `hub`. */
export async function readBinding(temporal: Client, hub: KubeClient): Promise<Binding> {
  const [election, hubId] = await Promise.all([describeIfExists(temporal, LEADER_WORKFLOW_ID), hubIdOf(hub)]);
  if (election) return checkHub(temporal, election, hubId);
  throw new Problem(NOT_RUNNING, `Fleetwright has not run in Temporal namespace ${temporal.options.namespace}`, {
    nextAction: 'Start `fleetwright run`, or check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE.',
  });
}

/** Binds the Temporal namespace to this hub, or fails if it serves another, and makes sure that an election is open. */
export async function bindToHub(temporal: Client, binding: Binding, taskQueue: string): Promise<void> {
  const existing = await describeIfExists(temporal, LEADER_WORKFLOW_ID);
  const isSameState = existing && checkHub(temporal, existing, binding.hubId).namespace === binding.namespace;
  // Until it has offered its activity, an election needs a worker of its own build, which may never come.
  const isOpen =
    existing?.status.name === 'RUNNING' && (existing.raw.pendingActivities?.length || existing.taskQueue === taskQueue);
  if (isOpen && isSameState) return;

  await temporal.workflow.start('electLeader', {
    workflowId: LEADER_WORKFLOW_ID,
    workflowIdConflictPolicy: existing ? 'TERMINATE_EXISTING' : 'USE_EXISTING',
    taskQueue,
    memo: { ...binding },
    staticSummary: 'Chooses the leading watcher, and ties this Temporal namespace to one hub',
  });
  checkHub(temporal, await temporal.workflow.getHandle(LEADER_WORKFLOW_ID).describe(), binding.hubId);
}
