import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { LEADER_TASK_QUEUE, LEADER_TIMEOUT_MS } from '../../workflows/contract.ts';
import { GRPC, grpcErrorOf } from '../temporal/connection.ts';

const HEARTBEAT_MS = 2500;
const POLL_MS = 70_000;

/** What the leader tells commands about the installation. It rides on its heartbeats, so it adds no history. */
export interface LeaderNote {
  webUi?: string;
}

/** Waits a while for the leader's seat. Returns the token that holds it, or undefined if another watcher still does. */
export async function campaign(temporal: Client, signal: AbortSignal): Promise<Uint8Array | undefined> {
  const { namespace, identity } = temporal.options;
  const poll = async (): Promise<Uint8Array> =>
    (
      await temporal.workflowService.pollActivityTaskQueue({
        namespace,
        identity,
        taskQueue: { name: LEADER_TASK_QUEUE },
      })
    ).taskToken;
  try {
    const token = await temporal.withAbortSignal(signal, () => temporal.withDeadline(Date.now() + POLL_MS, poll));
    return token.length > 0 ? token : undefined;
  } catch (error) {
    if (signal.aborted || grpcErrorOf(error)?.code === GRPC.deadlineExceeded) return undefined;
    throw error;
  }
}

/** Keeps the seat until it is lost or `signal` aborts. It gives up before Temporal would give it to another. */
export async function holdSeat(
  temporal: Client,
  taskToken: Uint8Array,
  note: LeaderNote,
  signal: AbortSignal,
): Promise<void> {
  const details = { payloads: [defaultPayloadConverter.toPayload(note)] };
  const { namespace, identity } = temporal.options;
  let expiresAt = Date.now() + LEADER_TIMEOUT_MS;
  do {
    const sentAt = Date.now();
    try {
      const { cancelRequested } = await temporal.withDeadline(expiresAt, () =>
        temporal.workflowService.recordActivityTaskHeartbeat({ namespace, identity, taskToken, details }),
      );
      if (cancelRequested) return;
      expiresAt = sentAt + LEADER_TIMEOUT_MS;
    } catch (error) {
      if (grpcErrorOf(error)?.code === GRPC.notFound || Date.now() + HEARTBEAT_MS >= expiresAt) return;
    }
  } while (await sleep(HEARTBEAT_MS, true, { signal }).catch(() => false));
}

/** Lets the next watcher lead at once, instead of after the timeout. */
export async function resign(temporal: Client, taskToken: Uint8Array): Promise<void> {
  const { namespace, identity } = temporal.options;
  const failure = { message: 'The leading watcher stepped down', applicationFailureInfo: { type: 'Resigned' } };
  await temporal
    .withDeadline(Date.now() + 2000, () =>
      temporal.workflowService.respondActivityTaskFailed({ namespace, identity, taskToken, failure }),
    )
    .catch(() => undefined);
}
