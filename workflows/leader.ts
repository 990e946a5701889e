import { proxyActivities } from '@temporalio/workflow';
import { LEADER_TASK_QUEUE, LEADER_TIMEOUT_MS } from './contract.ts';

/**
 * Offers one activity that never ends. The watcher that holds it leads; when its heartbeats stop, Temporal hands it to
 * another. Heartbeats and retries add no history, so unlike a Lease this writes nothing while the fleet is idle.
 */
export async function electLeader(): Promise<void> {
  const { lead } = proxyActivities<{ lead: () => Promise<void> }>({
    taskQueue: LEADER_TASK_QUEUE,
    summary: 'Held by the leading watcher',
    startToCloseTimeout: '3650 days',
    heartbeatTimeout: LEADER_TIMEOUT_MS,
    retry: { initialInterval: '10ms', backoffCoefficient: 1 },
  });
  await lead();
}
