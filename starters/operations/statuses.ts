import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { z } from 'zod';
import { Problem } from '../../kube/problem.ts';
import {
  EXPIRES_ATTRIBUTE,
  HEALTHS,
  KEYWORD_ATTRIBUTES,
  SINCE_ATTRIBUTE,
  STATUS_QUERY,
  type Health,
  type Status,
} from '../../workflows/contract.ts';
import { describeIfExists } from '../temporal/binding.ts';
import { FLEET_QUERY, quoted, RUNNING_QUERY } from '../temporal/search-attributes.ts';

export const NOT_FOUND = 'Not found';
export const NO_WORKER = 'No worker is answering';
/** Temporal sets this after several failures in a row, when the workflow's own code can report nothing. */
const FAILING_ATTRIBUTE = 'TemporalReportedProblems';
const FAILING_TASK = {
  health: 'Stuck',
  cause: 'Workflow task failing',
  nextAction:
    'See its history in the Web UI, and report it as a Fleetwright bug. The previous release can take it back.',
} as const;
export const MAX_PAGE_SIZE = 1000;
const QUERY_TIMEOUT_MS = 7000;

const keyword = z.string().min(1).max(255).optional();

export const filterSchema = z.strictObject({
  family: keyword,
  cluster: keyword,
  health: z.enum(HEALTHS).optional(),
  phase: keyword,
  cause: keyword,
});

export type Filter = z.infer<typeof filterSchema> & { families?: string[]; isUnready?: true };

type RawRun = WorkflowExecutionInfo['raw'];

/** The part of a status that search attributes hold, and that can therefore be had without asking the workflow. */
function summaryOf({ execution, searchAttributes, startTime }: RawRun): Status {
  const read = (name: string): string | undefined => {
    const payload = searchAttributes?.indexedFields?.[name];
    const value = payload?.data?.length ? defaultPayloadConverter.fromPayload<string | string[] | null>(payload) : null;
    return (Array.isArray(value) ? value[0] : value) ?? undefined;
  };
  const { family, cluster, health, phase, step, cause } = KEYWORD_ATTRIBUTES;
  return {
    id: execution?.workflowId ?? '',
    family: read(family) ?? '',
    cluster: read(cluster),
    health: (read(health) ?? 'Progressing') as Health,
    phase: read(phase) ?? 'Starting',
    step: read(step) ?? 'Reading the hub',
    cause: read(cause),
    since: new Date(read(SINCE_ATTRIBUTE) ?? Number(startTime?.seconds ?? 0) * 1000).toISOString(),
    expiresAt: read(EXPIRES_ATTRIBUTE),
    ...(read(FAILING_ATTRIBUTE) !== undefined && FAILING_TASK),
  };
}

function queryOf({ families, isUnready, ...fields }: Filter): string {
  const terms = Object.entries<string | undefined>(fields).flatMap(([field, value]) =>
    value === undefined ? [] : `${KEYWORD_ATTRIBUTES[field as keyof typeof fields]} = ${quoted(value)}`,
  );
  const scope = families ? `${KEYWORD_ATTRIBUTES.family} IN (${families.map(quoted).join(', ')})` : FLEET_QUERY;
  const unready = `(${KEYWORD_ATTRIBUTES.health} != 'Ready' OR ${FAILING_ATTRIBUTE} IS NOT NULL)`;
  return [scope, RUNNING_QUERY, ...terms, ...(isUnready ? [unready] : [])].join(' AND ');
}

export async function countAll(temporal: Client, filter: Filter): Promise<number> {
  return (await temporal.workflow.count(queryOf(filter))).count;
}

/** One page of the running workflows. It asks none of them, so it is fast at any fleet size but can lag a moment. */
export async function listPage(
  temporal: Client,
  filter: Filter,
  pageSize: number,
  pageToken?: string,
): Promise<{ items: Status[]; nextPageToken?: string }> {
  const { executions, nextPageToken } = await temporal.workflowService.listWorkflowExecutions({
    namespace: temporal.options.namespace,
    query: queryOf(filter),
    pageSize,
    nextPageToken: pageToken ? Buffer.from(pageToken, 'base64url') : undefined,
  });
  return {
    items: executions.map(summaryOf),
    nextPageToken: nextPageToken.length > 0 ? Buffer.from(nextPageToken).toString('base64url') : undefined,
  };
}

export async function listAll(temporal: Client, filter: Filter = {}): Promise<Status[]> {
  const byId = new Map<string, Status>();
  let pageToken;
  do {
    const page = await listPage(temporal, filter, MAX_PAGE_SIZE, pageToken);
    for (const status of page.items) if (!byId.has(status.id)) byId.set(status.id, status);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return [...byId.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** The full status of one workflow, running or closed. Undefined if there is none. */
export async function statusOf(temporal: Client, id: string): Promise<Status | undefined> {
  const run = await describeIfExists(temporal, id);
  if (!run) return undefined;
  const handle = temporal.workflow.getHandle(id);
  if (run.status.name === 'COMPLETED') return (await temporal.workflow.getHandle(id, run.runId).result()) as Status;

  const summary = summaryOf(run.raw.workflowExecutionInfo ?? {});
  if (run.status.name !== 'RUNNING') {
    return {
      ...summary,
      health: 'Stuck',
      cause: 'Workflow was ended',
      nextAction: 'The watcher restarts it within a minute if it is still wanted.',
    };
  }
  try {
    return await temporal.withDeadline(Date.now() + QUERY_TIMEOUT_MS, () => handle.query<Status>(STATUS_QUERY));
  } catch {
    const isFailing = (run.raw.pendingWorkflowTask?.attempt ?? 1) > 2;
    return isFailing
      ? { ...summary, ...FAILING_TASK }
      : {
          ...summary,
          health: 'Stuck',
          cause: NO_WORKER,
          nextAction: 'Check that `fleetwright run` is running with the worker role.',
        };
  }
}

export function notFound(target: string): Problem {
  return new Problem(NOT_FOUND, `no workflow is running for ${target.slice(0, 300)}`, {
    nextAction: 'Check the name with `fleetwright status`, and that the config enables its family and selects it.',
  });
}

/** The full status of a workflow, or of each of a cluster's workflows. */
export async function statusesOf(temporal: Client, target: string): Promise<Status[]> {
  const { idsOf } = await import('../temporal/workflow-ids.ts'); // It loads every family, which a listing can do without.
  const found = await Promise.all(idsOf(target).map((id) => statusOf(temporal, id)));
  const statuses = found.filter((status) => status !== undefined);
  if (statuses.length === 0) throw notFound(target);
  return statuses;
}
