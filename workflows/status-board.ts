import type { SearchAttributeUpdatePair } from '@temporalio/common';
import { defineQuery, setCurrentDetails, setHandler, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import {
  EXPIRES_ATTRIBUTE,
  KEYWORD_ATTRIBUTES,
  SINCE_ATTRIBUTE,
  STATUS_QUERY,
  type Report,
  type Status,
  type WorkflowInput,
} from './contract.ts';
import { renderDetails } from './details.ts';

const MAX_KEYWORD_LENGTH = 255;

/** Runs share their modules, but each has its own globals. */
const board = globalThis as unknown as { fleetStatus: Status };

export function openStatusBoard({ family, cluster, carried }: WorkflowInput): void {
  board.fleetStatus = carried?.status ?? {
    id: workflowInfo().workflowId,
    family,
    cluster,
    health: 'Progressing',
    phase: 'Starting',
    step: 'Reading the hub',
    since: new Date().toISOString(),
  };
  setHandler(defineQuery<Status>(STATUS_QUERY), currentStatus, {
    description: 'Phase, step, cause, blocking object and next action',
  });
}

export function currentStatus(): Status {
  return board.fleetStatus;
}

/** Adds to the query and the Web UI's details, at no cost in history. */
export function annotateStatus(notes: Pick<Status, 'running' | 'retryAt' | 'rejectedSignal'>): void {
  board.fleetStatus = { ...board.fleetStatus, ...notes };
  setCurrentDetails(renderDetails(board.fleetStatus));
}

/** Replaces the status. Search attributes, which cost a history event, are written only if they changed. */
export function show(report: Report): void {
  const { id, family, cluster, rejectedSignal, ...before } = board.fleetStatus;
  const since = report.phase === before.phase && report.step === before.step ? before.since : new Date().toISOString();
  const status = (board.fleetStatus = { id, family, cluster, ...report, since });
  annotateStatus({ rejectedSignal });

  const published = workflowInfo().typedSearchAttributes;
  const updates: SearchAttributeUpdatePair[] = [];
  for (const [field, name] of Object.entries(KEYWORD_ATTRIBUTES)) {
    const key = { name, type: 'KEYWORD' } as const;
    const value = status[field as keyof typeof KEYWORD_ATTRIBUTES]?.slice(0, MAX_KEYWORD_LENGTH);
    if (published.get(key) !== value) updates.push({ key, value: value ?? null });
  }
  const expires = { name: EXPIRES_ATTRIBUTE, type: 'DATETIME' } as const;
  const expiry = status.expiresAt === undefined ? undefined : new Date(status.expiresAt);
  if (published.get(expires)?.getTime() !== expiry?.getTime()) updates.push({ key: expires, value: expiry ?? null });
  if (updates.length > 0) {
    upsertSearchAttributes([...updates, { key: { name: SINCE_ATTRIBUTE, type: 'DATETIME' }, value: new Date(since) }]);
  }
}
