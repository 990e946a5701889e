import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { bootstrapTokenOf } from '../activities/import/import-secret.ts';
import { importSecretOf } from '../activities/import/names.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../activities/shared/ocm.ts';
import {
  ClusterRoleBinding,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  RoleBinding,
} from '../kube/kinds.ts';
import { describeObject, toBase64 } from '../kube/objects.ts';
import { auditedRequests, isWrite, type AuditedRequest } from '../sandbox/audit.ts';
import type { Arena } from './arena.ts';

const COMPARED_KINDS = [
  ManagedCluster,
  ManagedClusterAddOn,
  ManifestWork,
  Namespace,
  ConfigMap,
  Deployment,
  CustomResourceDefinition,
  RoleBinding,
  ClusterRoleBinding,
];
const QUIET_MS = 6000;
const MAX_QUIET_ATTEMPTS = 10;

export const describeWrite = ({
  verb,
  objectRef: { resource = '', namespace = '', name = '' } = {},
}: AuditedRequest): string => `${verb} ${resource} ${namespace}/${name}`;

/** Fleetwright's successful writes to the hub so far, other than to its own state. */
export async function writesOf({ stage }: Arena): Promise<AuditedRequest[]> {
  return (await auditedRequests(stage.hub)).filter(
    (request) =>
      isWrite(request) && (request.responseStatus?.code ?? 0) < 300 && !request.objectRef?.name?.startsWith('state-'),
  );
}

/** Which objects exist on each cluster, and the images that its Deployments run. */
export async function inventoryOf({ stage }: Arena): Promise<string[]> {
  const lists = [stage.hub, ...stage.clusters].flatMap(({ name, client }) =>
    COMPARED_KINDS.map(async (kind) =>
      (await client.list(kind)).map((object) => {
        const images = kind === Deployment ? JSON.stringify(object.spec).match(/(?<="image":")[^"]+/g) : undefined;
        return [`${name}:`, describeObject(object), ...(images ?? [])].join(' ');
      }),
    ),
  );
  return (await Promise.all(lists)).flat().sort();
}

/** Waits for a few seconds without a write. If they never come, returns the writes of the last few. */
export async function writesThatNeverStop(arena: Arena): Promise<string[]> {
  let latest: string[] = [];
  for (let attempt = 0; attempt < MAX_QUIET_ATTEMPTS; attempt++) {
    const before = (await writesOf(arena)).length;
    await sleep(QUIET_MS);
    latest = (await writesOf(arena)).slice(before).map(describeWrite);
    if (latest.length === 0) break;
  }
  return latest;
}

/** The names of the credentials that show in a log or in any workflow's history. */
export async function leaksOf({ stage, fleet, logFile }: Arena): Promise<string[]> {
  const records = [await readFile(logFile, 'utf8')];
  const collect = (value: unknown): void => {
    if (typeof value === 'string' || value instanceof Uint8Array) records.push(Buffer.from(value).toString());
    else if (typeof value === 'object' && value !== null) Object.values(value).forEach(collect);
  };
  for await (const { workflowId, runId } of fleet.temporal.workflow.list()) {
    collect(await fleet.temporal.workflow.getHandle(workflowId, runId).fetchHistory());
  }
  const recorded = records.join('\n');

  const leaks: string[] = [];
  for (const { name, endpoint } of stage.clusters) {
    const importSecret = await stage.hub.client.get(importSecretOf(name));
    const secrets = {
      'bootstrap token': importSecret && bootstrapTokenOf(importSecret),
      'client key': endpoint.key?.split('\n')[1],
      'encoded client key': toBase64(endpoint.key ?? ''),
    };
    for (const [what, text] of Object.entries(secrets))
      if (text && recorded.includes(text)) leaks.push(`${what} of ${name}`);
  }
  return leaks;
}
