import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import PQueue from 'p-queue';
import type { KubeClient, ListOptions } from '../kube/client.ts';
import type { Kind } from '../kube/kinds.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import type { KubeObject } from '../kube/objects.ts';
import { objectKey, Watch } from '../kube/watch.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { freePort, LOOPBACK, startServer } from '../sandbox/server-process.ts';
import { withUpstreamCrds } from '../sandbox/upstream.ts';

/** The user that the program under measurement runs as, and whose requests the hub's audit log counts. */
export const MEASURED_USER = 'measured';
export const CLI_PATH = fileURLToPath(new URL('../starters/cli/main.js', import.meta.url));
const TIMEOUT_MS = 30 * 60_000;

export type Figures = Record<string, number>;

export interface BenchOptions {
  /** How many clusters, if not the benchmark's own default. */
  clusters?: number;
  latencyMs: number;
  payloadKb: number;
  idleMinutes: number;
  churnMinutes: number;
  /** The path of a Go controller's binary. */
  peer?: string;
}

/** Each contender does the same work once, in a sandbox of its own, and returns its figures. */
export type Benchmark = (options: BenchOptions) => Record<string, (sandbox: Sandbox) => Promise<Figures>>;

/** 32 at a time. */
export const forEach = <T, R>(items: T[], act: (item: T, index: number) => Promise<R>): Promise<R[]> =>
  new PQueue({ concurrency: 32 }).addAll(items.map((item, index) => () => act(item, index)));

export const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

export async function secondsFor(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return (performance.now() - startedAt) / 1000;
}

/** A hub that logs the measured user's requests. It has the real CRDs if FLEETWRIGHT_UPSTREAM is set. */
export async function addHub(sandbox: Sandbox, minimalCrds: KubeObject[]): Promise<SandboxCluster> {
  const crds = process.env.FLEETWRIGHT_UPSTREAM ? await withUpstreamCrds(minimalCrds) : minimalCrds;
  return sandbox.addCluster('hub', { crds, controllers: false, auditedUsers: [MEASURED_USER] });
}

export interface Subject {
  /** Rejects if the program ends. */
  crashed: Promise<never>;
  /** By SIGTERM. */
  stop: () => Promise<void>;
  kill: () => Promise<void>;
  /** What it was started with. */
  env: NodeJS.ProcessEnv;
  /** Resident memory. Linux only. */
  memory: () => { nowMb: number; peakMb: number };
}

export async function startSubject(
  sandbox: Sandbox,
  hub: SandboxCluster,
  command: string[],
  settings: NodeJS.ProcessEnv,
): Promise<Subject> {
  const kubeconfig = join(sandbox.directory, 'measured.kubeconfig');
  const pidFile = join(sandbox.directory, 'measured.pid');
  await writeFile(kubeconfig, renderKubeconfig(await hub.endpointFor(MEASURED_USER, ['system:masters'])));
  const env = { KUBECONFIG: kubeconfig, ...settings };
  const { stop, kill, crashed } = await startServer({
    binary: '/bin/sh',
    args: ['-c', 'echo $$ >"$0"; exec "$@"', pidFile, ...command],
    env,
    stopsGently: true,
    logFile: join(sandbox.directory, 'measured.log'),
  });
  sandbox.own(kill);
  const memory: Subject['memory'] = () => {
    const status = readFileSync(`/proc/${readFileSync(pidFile, 'utf8').trim()}/status`, 'utf8');
    const megabytes = (field: string): number => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024;
    return { nowMb: megabytes('VmRSS'), peakMb: megabytes('VmHWM') };
  };
  return { crashed, stop, kill, env, memory };
}

/** Starts Temporal, and returns what starts `fleetwright run` on it with default settings. */
export async function prepareFleetwright(
  sandbox: Sandbox,
  hub: SandboxCluster,
  config: object,
): Promise<(...flags: string[]) => Promise<Subject & { apiUrl: string }>> {
  const { address } = await sandbox.addTemporal();
  const file = join(sandbox.directory, 'fleetwright.yaml');
  const listen = `${LOOPBACK}:${await freePort()}`;
  await writeFile(file, JSON.stringify({ api: { listen }, ...config }));
  const command = [process.execPath, CLI_PATH, 'run', '--config', file];
  return async (...flags) => ({
    ...(await startSubject(sandbox, hub, [...command, ...flags], { TEMPORAL_ADDRESS: address })),
    apiUrl: `http://${listen}`,
  });
}

/** Resolves once `count` objects have each been seen to satisfy `isDone`. */
export function untilCount<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  count: number,
  isDone: (object: T) => boolean,
  options: ListOptions = {},
): Promise<void> {
  const watching = new AbortController();
  const done = new Set<string>();
  return new Promise<void>((resolve, reject) => {
    setTimeout(() => reject(new Error(`Only ${done.size} of ${count} finished`)), TIMEOUT_MS).unref();
    void new Watch(
      client,
      kind,
      { ...options, signal: watching.signal },
      {
        changed(object) {
          if (isDone(object) && done.add(objectKey(object)).size === count) resolve();
        },
        deleted: () => undefined,
      },
    ).synced;
  }).finally(() => watching.abort());
}
