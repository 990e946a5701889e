import { execFileSync } from 'node:child_process';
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
import { startServer } from '../sandbox/server-process.ts';

/** The user that the program under measurement runs as, and whose requests the hub's audit log counts. */
export const MEASURED_USER = 'measured';
export const CLI_PATH = fileURLToPath(new URL('../starters/cli/main.js', import.meta.url));
const TIMEOUT_MS = 30 * 60_000;

export type Figures = Record<string, number>;

export interface BenchOptions {
  /** How many clusters, if not the benchmark's own default. */
  clusters?: number;
  latencyMs: number;
  /** The path of a Go controller's binary. */
  peer?: string;
}

/** Each contender does the same work once, in a sandbox of its own, and returns its figures. */
export type Benchmark = (options: BenchOptions) => Record<string, (sandbox: Sandbox) => Promise<Figures>>;

/** 32 at a time. */
export const forEach = <T, R>(items: T[], act: (item: T) => Promise<R>): Promise<R[]> =>
  new PQueue({ concurrency: 32 }).addAll(items.map((item) => () => act(item)));

export async function secondsFor(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return (performance.now() - startedAt) / 1000;
}

export interface Subject {
  /** Rejects if the program ends. */
  crashed: Promise<never>;
  /** Peak resident memory and CPU time so far. Linux only. */
  usage: () => { peakMb: number; cpuSeconds: number };
}

export async function startSubject(
  sandbox: Sandbox,
  hub: SandboxCluster,
  command: string[],
  env: NodeJS.ProcessEnv,
): Promise<Subject> {
  const kubeconfig = join(sandbox.directory, 'measured.kubeconfig');
  const pidFile = join(sandbox.directory, 'measured.pid');
  await writeFile(kubeconfig, renderKubeconfig(await hub.endpointFor(MEASURED_USER, ['system:masters'])));
  const { stop, crashed } = await startServer({
    binary: '/bin/sh',
    args: ['-c', 'echo $$ >"$0"; exec "$@"', pidFile, ...command],
    env: { KUBECONFIG: kubeconfig, ...env },
    logFile: join(sandbox.directory, 'measured.log'),
  });
  sandbox.own(stop);
  const usage = (): { peakMb: number; cpuSeconds: number } => {
    const read = (file: string): string =>
      readFileSync(`/proc/${readFileSync(pidFile, 'utf8').trim()}/${file}`, 'utf8');
    const [user = 0, system = 0] = read('stat').split(') ')[1]?.split(' ').slice(11, 13).map(Number) ?? [];
    return {
      peakMb: Number(/VmHWM:\s+(\d+)/.exec(read('status'))?.[1]) / 1024,
      cpuSeconds: (user + system) / Number(execFileSync('getconf', ['CLK_TCK'])),
    };
  };
  return { crashed, usage };
}

/** Starts Temporal, and returns what starts `fleetwright run` on it with default settings. */
export async function prepareFleetwright(
  sandbox: Sandbox,
  hub: SandboxCluster,
  config: object,
): Promise<() => Promise<Subject>> {
  const { address } = await sandbox.addTemporal();
  const file = join(sandbox.directory, 'fleetwright.yaml');
  await writeFile(file, JSON.stringify({ api: { listen: '127.0.0.1:0' }, ...config }));
  return () =>
    startSubject(sandbox, hub, [process.execPath, CLI_PATH, 'run', '--config', file], { TEMPORAL_ADDRESS: address });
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
