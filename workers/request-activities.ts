import type { Client } from '@temporalio/client';
import { WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { Problem } from '../kube/problem.ts';
import {
  REQUEST_SIGNALS,
  STORED_REQUESTS_MEMO,
  type RequestActivities,
  type SignalledRequest,
  type StoredRequests,
  type WorkflowInput,
} from '../workflows/contract.ts';
import { payloadConverter } from '../workflows/payload-converter.ts';
import type { Dependencies } from '../activities/shared/dependencies.ts';
import { INVALID_REQUEST, storeRequest, type RequestTarget } from '../activities/shared/requests.ts';

/** Whoever can reach Temporal can signal, under any name. */
const SIGNAL_ACTOR = 'Temporal signal (unauthenticated)';

async function unstoredRequests(temporal: Client, workflowId: string, runId: string): Promise<SignalledRequest[]> {
  const run = temporal.workflow.getHandle(workflowId, runId);
  let memo, events;
  try {
    [{ memo }, { events }] = await Promise.all([run.describe(), run.fetchHistory()]);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return [];
    throw new Problem('Temporal unreachable', `cannot read the history of run ${runId}`);
  }
  // The old build may have continued as new between being looked at and being replaced.
  const laterRun = events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  if (laterRun) return unstoredRequests(temporal, workflowId, laterRun);

  const decode = (payload: Payload | undefined): unknown => payload && payloadConverter.fromPayload(payload);
  const received = (events ?? []).flatMap(({ workflowExecutionSignaledEventAttributes: signal }) => {
    const name = REQUEST_SIGNALS.find((candidate) => candidate === signal?.signalName);
    return name ? [{ name, payload: decode(signal?.input?.payloads?.[0]) }] : [];
  });

  const stored = memo?.[STORED_REQUESTS_MEMO] as StoredRequests | undefined;
  if (stored?.runId === runId) return received.slice(stored.count);
  const input = events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  const earlierRun = input && defaultPayloadConverter.fromPayload<WorkflowInput>(input).replacesRun;
  return [...(earlierRun ? await unstoredRequests(temporal, workflowId, earlierRun) : []), ...received];
}

export function createRequestActivities(
  dependencies: Dependencies,
  temporal: Client,
  targetOf: (family: string, key: string) => RequestTarget,
): RequestActivities {
  return {
    async storeSignal(family, key, request) {
      try {
        await storeRequest(dependencies, targetOf(family, key), request, SIGNAL_ACTOR);
        return {};
      } catch (error) {
        if (error instanceof Problem && error.reason === INVALID_REQUEST)
          return { rejection: error.message.slice(0, 500) };
        throw error;
      }
    },
    unstoredRequests: (workflowId, runId) => unstoredRequests(temporal, workflowId, runId),
  };
}
