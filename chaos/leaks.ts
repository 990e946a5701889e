import { readFile } from 'node:fs/promises';
import { Deployable } from '../activities/deployables/kinds.ts';
import { bootstrapTokenOf } from '../activities/import/import-secret.ts';
import { importSecretOf } from '../activities/import/names.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { Event } from '../kube/kinds.ts';
import { toBase64 } from '../kube/objects.ts';
import { listAll } from '../starters/operations/statuses.ts';
import type { Arena } from './arena.ts';
import { Violation } from './invariants.ts';
import type { Round } from './user.ts';

function textsIn(value: unknown): string[] {
  if (typeof value === 'string' || value instanceof Uint8Array) return [Buffer.from(value).toString()];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

async function histories({ fleet: { temporal } }: Arena, since: Date): Promise<unknown> {
  const query = `ExecutionStatus = 'Running' OR CloseTime > '${since.toISOString()}'`;
  const found = [];
  for await (const { workflowId, runId } of temporal.workflow.list({ query }))
    found.push(await temporal.workflow.getHandle(workflowId, runId).fetchHistory());
  return found;
}

async function replies({ fleet, replicas, token }: Arena): Promise<string[]> {
  const get = async (url: string): Promise<string> => {
    const response = await fetch(url, { headers: { authorization: `Bearer ${token}` } });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    return response.text();
  };
  const perWorkflow = (await listAll(fleet.temporal)).flatMap(({ id }) => [`/${id}`, `/${id}/history`]);
  const paths = ['/v1/why', ...['', ...perWorkflow].map((path) => `/v1/workflows${path}`)];
  const [api = ''] = replicas.apiUrls;
  return Promise.all([...paths.map((path) => api + path), ...replicas.apiUrls.map((url) => `${url}/metrics`)].map(get));
}

async function statuses({ hub: { client } }: Arena): Promise<unknown> {
  const objects = await Promise.all([client.list(ManagedCluster), client.list(Deployable)]);
  return [objects.flat().map(({ status }) => status), await client.list(Event)];
}

async function credentialsOf({ hub, east, west }: Arena): Promise<string[]> {
  const found = [east, west].map(async ({ name, endpoint }) => [
    bootstrapTokenOf(await hub.client.read(importSecretOf(name))) ?? [],
    endpoint.key?.split('\n')[1] ?? [],
  ]);
  return (await Promise.all(found)).flat(2);
}

/** A secret inside a longer text is encoded in one of three ways, by where it begins. */
const encodingsOf = (secret: string): string[] => [
  secret,
  ...[0, 1, 2].map((offset) => toBase64(secret.slice(offset)).slice(0, -4)),
];

export async function checkForLeaks({ arena, secrets }: Round, since: Date): Promise<true> {
  const wanted = [...secrets, arena.token, ...(await credentialsOf(arena))];
  const places = {
    'the log': await readFile(arena.replicas.logFile, 'utf8'),
    'a history': await histories(arena, since),
    'a REST reply or the metrics': await replies(arena),
    'a status or an Event': await statuses(arena),
  };
  for (const [place, content] of Object.entries(places)) {
    const text = textsIn(content).join('\n');
    const leaked = wanted.find((secret) => encodingsOf(secret).some((encoded) => text.includes(encoded)));
    if (leaked) throw new Violation('secrets', `${leaked.slice(0, 20)}… is in ${place}`);
  }
  return true;
}
