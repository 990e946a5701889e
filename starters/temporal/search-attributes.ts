import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Connection } from '@temporalio/client';
import { Problem } from '../../kube/problem.ts';
import { EXPIRES_ATTRIBUTE, KEYWORD_ATTRIBUTES, SINCE_ATTRIBUTE } from '../../workflows/contract.ts';
import { GRPC, grpcErrorOf } from './connection.ts';

/** Matches every family's workflows, and nobody else's. */
export const FLEET_QUERY = `${KEYWORD_ATTRIBUTES.family} IS NOT NULL`;
export const RUNNING_QUERY = "ExecutionStatus = 'Running'";

const CACHE_PATIENCE_MS = 15_000;
const CACHE_CHECK_MS = 250;
const INDEXED_VALUE_TYPE = { Keyword: 2, Datetime: 6 } as const;

export const SEARCH_ATTRIBUTES: [name: string, type: keyof typeof INDEXED_VALUE_TYPE][] = [
  ...Object.values(KEYWORD_ATTRIBUTES).map((name): [string, 'Keyword'] => [name, 'Keyword']),
  [SINCE_ATTRIBUTE, 'Datetime'],
  [EXPIRES_ATTRIBUTE, 'Datetime'],
];

export async function missingSearchAttributes({
  connection,
  options,
}: Client & { connection: Connection }): Promise<typeof SEARCH_ATTRIBUTES> {
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace: options.namespace });
  return SEARCH_ATTRIBUTES.filter(([name]) => !(name in customAttributes));
}

/** A server refuses a new search attribute until its cache has caught up, whoever added it. */
async function untilSearchable(temporal: Client): Promise<void> {
  const query = SEARCH_ATTRIBUTES.map(([name]) => `${name} IS NULL`).join(' AND ');
  const isRefused = (): Promise<boolean> =>
    temporal.workflow.count(query).then(
      () => false,
      (error: unknown) => grpcErrorOf(error)?.code === GRPC.invalidArgument,
    );
  for (const deadline = Date.now() + CACHE_PATIENCE_MS; Date.now() < deadline && (await isRefused());)
    await sleep(CACHE_CHECK_MS);
}

async function addMissing(temporal: Client & { connection: Connection }): Promise<void> {
  const { operatorService } = temporal.connection;
  const { namespace } = temporal.options;
  try {
    const missing = await missingSearchAttributes(temporal);
    if (missing.length === 0) return;
    const searchAttributes = Object.fromEntries(missing.map(([name, type]) => [name, INDEXED_VALUE_TYPE[type]]));
    await operatorService.addSearchAttributes({ namespace, searchAttributes });
  } catch (error) {
    const { code, details = 'no answer' } = grpcErrorOf(error) ?? {};
    // Another process got there first, or an administrator keeps this API to themselves and has to add them.
    if (code === GRPC.alreadyExists || code === GRPC.permissionDenied) return;
    throw new Problem(
      'Temporal request failed',
      `cannot register search attributes in namespace ${namespace}: ${details}`,
      {
        nextAction: `Check that the namespace exists: temporal operator namespace create --namespace ${namespace}`,
      },
    );
  }
}

export async function registerSearchAttributes(temporal: Client & { connection: Connection }): Promise<void> {
  await addMissing(temporal);
  await untilSearchable(temporal);
}

/** A string literal for a visibility query. */
export function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&')}'`;
}
