import { setTimeout as sleep } from 'node:timers/promises';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { PAUSED_ANNOTATION } from '../activities/shared/requests.ts';
import { auditedRequests, type AuditedRequest } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import type { StringMap } from '../kube/objects.ts';

const AUDIT_POLL_MS = 200;

/** How a benchmark of two rounds, a first placement and a fleet-wide change, tells that each is over. */
export interface Rounds {
  /** Each resolves once `total` clusters have been through the round. */
  placed: (hub: SandboxCluster, total: number) => Promise<void>;
  changed: (hub: SandboxCluster, total: number) => Promise<void>;
  /** For every cluster. */
  annotations?: StringMap;
}

async function afterPasses(hub: SandboxCluster, count: number): Promise<void> {
  const isPass = ({ verb, objectRef }: AuditedRequest): boolean =>
    verb === 'get' && objectRef?.resource === ManagedCluster.plural && objectRef.name !== 'local-cluster';
  while ((await auditedRequests(hub)).filter(isPass).length < count) await sleep(AUDIT_POLL_MS);
}

/** A paused cluster's pass is one read, which only the audit log shows. */
export const EMPTY_PASSES: Rounds = {
  placed: (hub, total) => afterPasses(hub, total),
  changed: (hub, total) => afterPasses(hub, 2 * total),
  annotations: { [PAUSED_ANNOTATION]: 'true' },
};
