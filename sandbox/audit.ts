import { readFile } from 'node:fs/promises';
import type { SandboxCluster } from './cluster.ts';

export interface AuditedRequest {
  verb: string;
  requestURI: string;
  stage: string;
  objectRef?: { resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

/** Every request that the audited users have made, oldest first. A watch counts once. */
export async function auditedRequests({ auditFile }: SandboxCluster): Promise<AuditedRequest[]> {
  const lines = (await readFile(auditFile, 'utf8')).split('\n').slice(0, -1);
  return lines
    .map((line) => JSON.parse(line) as AuditedRequest)
    .filter(({ verb, stage }) => stage === (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete'));
}

/** Reviews and dry runs are sent like writes, but store nothing. */
export function isWrite({ verb, requestURI, objectRef }: AuditedRequest): boolean {
  return (
    !['get', 'list', 'watch'].includes(verb) &&
    !requestURI.includes('dryRun=') &&
    !objectRef?.resource?.endsWith('reviews')
  );
}
