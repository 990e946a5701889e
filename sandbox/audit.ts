import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { SandboxCluster } from './cluster.ts';

export interface AuditedRequest {
  verb: string;
  requestURI: string;
  stage: string;
  requestReceivedTimestamp: string;
  objectRef?: { resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

interface ReadSoFar {
  bytes: number;
  requests: AuditedRequest[];
}

const readSoFar = new WeakMap<SandboxCluster, ReadSoFar>();

/** Every request that the audited users have made, oldest first. A watch counts once. */
export async function auditedRequests(cluster: SandboxCluster): Promise<AuditedRequest[]> {
  const known = readSoFar.get(cluster) ?? { bytes: 0, requests: [] };
  const added = await buffer(createReadStream(cluster.auditFile, { start: known.bytes }));
  const whole = added.subarray(0, added.lastIndexOf('\n') + 1);
  const requests = known.requests.concat(
    whole
      .toString()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line) as AuditedRequest)
      .filter(({ verb, stage }) => stage === (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete')),
  );
  readSoFar.set(cluster, { bytes: known.bytes + whole.length, requests });
  return requests;
}

/** Reviews and dry runs are sent like writes, but store nothing. */
export function isWrite({ verb, requestURI, objectRef }: AuditedRequest): boolean {
  return (
    !['get', 'list', 'watch'].includes(verb) &&
    !requestURI.includes('dryRun=') &&
    !objectRef?.resource?.endsWith('reviews')
  );
}
