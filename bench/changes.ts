import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Client } from '@temporalio/client';
import { importSecretOf } from '../activities/import/names.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { familyPauseAnnotation } from '../activities/shared/requests.ts';
import type { KubeClient } from '../kube/client.ts';
import { Secret, type Kind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { CLI_PATH, secondsFor, untilCount, type Figures, type Subject } from './measure.ts';

/** Lets a watch open before the clock starts, and a workflow come to rest. */
const REST_MS = 250;
const PAUSE_ANNOTATION = familyPauseAnnotation('import');

export interface Interfaces {
  hub: KubeClient;
  temporal: Client;
  subject: Subject & { apiUrl: string };
  token: string;
}

/** Makes one change that concerns a cluster, and returns the seconds until it has had its effect. */
export type Change = (interfaces: Interfaces, cluster: string) => Promise<number>;

async function secondsUntil<T extends KubeObject>(
  hub: KubeClient,
  kind: Kind<T>,
  { metadata: { name, namespace } }: T,
  hasChanged: (object: T) => boolean,
  change: () => Promise<unknown>,
): Promise<number> {
  const changed = untilCount(hub, kind, 1, hasChanged, { namespace, fieldSelector: `metadata.name=${name}` });
  await sleep(REST_MS);
  return secondsFor(() => Promise.all([change(), changed]));
}

const resume = (hub: KubeClient, cluster: string): Promise<unknown> =>
  hub.patch(ManagedCluster.named(cluster), { metadata: { annotations: { [PAUSE_ANNOTATION]: null } } });

export function secondsOfCommand({ env }: Subject, ...args: string[]): Promise<number> {
  const options = { env: { ...process.env, ...env }, maxBuffer: Infinity };
  return secondsFor(() => promisify(execFile)(process.execPath, [CLI_PATH, ...args], options));
}

/** From deleting the import Secret until it is back. */
export const byKubernetes: Change = async ({ hub }, cluster) => {
  const old = await hub.read(importSecretOf(cluster));
  const isNew = ({ metadata }: Secret): boolean => metadata.uid !== old.metadata.uid;
  return secondsUntil(hub, Secret, old, isNew, () => hub.delete(old));
};

/** From asking for a pause until it is confirmed. */
export const byRest: Change = async ({ hub, subject, token }, cluster) => {
  await sleep(REST_MS);
  const seconds = await secondsFor(async () => {
    const request = { method: 'POST', headers: { authorization: `Bearer ${token}` } };
    const answer = await (await fetch(`${subject.apiUrl}/v1/workflows/import:${cluster}/pause`, request)).text();
    if (!answer.includes('"confirmed":true')) throw new Error(`The pause was not confirmed: ${answer}`);
  });
  await resume(hub, cluster);
  return seconds;
};

/** The whole of `fleetwright pause`. */
export const byCli: Change = async ({ hub, subject }, cluster) => {
  const seconds = await secondsOfCommand(subject, 'pause', `import:${cluster}`);
  await resume(hub, cluster);
  return seconds;
};

/** From signalling a pause until it is stored. */
export const bySignal: Change = async ({ hub, temporal }, cluster) => {
  const isPaused = ({ metadata }: ManagedCluster): boolean => metadata.annotations?.[PAUSE_ANNOTATION] !== undefined;
  const seconds = await secondsUntil(hub, ManagedCluster, ManagedCluster.named(cluster), isPaused, () =>
    temporal.workflow.getHandle(`import:${cluster}`).signal('pause'),
  );
  await resume(hub, cluster);
  return seconds;
};

export function percentiles(name: string, seconds: number[]): Figures {
  const sorted = seconds.toSorted((a, b) => a - b);
  const at = (share: number): number => 1000 * (sorted[Math.ceil(share * sorted.length) - 1] ?? NaN);
  return { [`${name}, median ms`]: at(0.5), [`${name}, p99 ms`]: at(0.99) };
}
