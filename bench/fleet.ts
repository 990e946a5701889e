import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { Deployable } from '../activities/deployables/kinds.ts';
import { WORK_LABEL } from '../activities/deployables/names.ts';
import { OWNED_SELECTOR } from '../activities/observability/ownership.ts';
import { ManagedCluster, ManifestWork } from '../activities/shared/ocm.ts';
import { ConfigMap } from '../kube/kinds.ts';
import { auditedRequests, isWrite } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { note } from '../starters/cli/terminal.ts';
import { putDeployable } from '../starters/operations/deployables.ts';
import { listAll } from '../starters/operations/statuses.ts';
import { connectTemporal } from '../starters/temporal/connection.ts';
import * as changes from './changes.ts';
import { profiled } from './cpu.ts';
import { prepareFleetHub, sendHeartbeats, type FleetHub } from './fleet-set-up.ts';
import { isApplied } from './import.ts';
import { forEach, numbered, prepareFleetwright, secondsFor, untilCount } from './measure.ts';
import type { Benchmark, BenchOptions, Figures } from './measure.ts';

/** These are imported first, and changed while the others are. */
const EARLY_CLUSTERS = 10;
const QUIET_MS = 5000;
const MINUTE_MS = 60_000;
const SAMPLES = { Kubernetes: 100, REST: 100, signal: 100, CLI: 5 };
/** No agent answers, so `why` has every workflow to explain. One family stands for a fleet that is mostly ready. */
const COMMANDS = ['status', 'status --health Stuck', 'status cluster-1', 'why', 'why --family hub-install', '--help'];

interface Run extends changes.Interfaces {
  cluster: SandboxCluster;
  names: string[];
}

/** Spread over the fleet, so that most workflows have left the worker's cache. */
const nthOf = (names: string[], index: number): string => names[(index * 7919) % names.length] ?? '';

async function quiet({ cluster }: Run): Promise<void> {
  const count = async (): Promise<number> =>
    (await auditedRequests(cluster)).filter(({ verb }) => verb !== 'watch' && verb !== 'list').length;
  for (let before = -1, now = await count(); now !== before; [before, now] = [now, await count()])
    await sleep(QUIET_MS);
}

const writesSoFar = async ({ cluster }: Run): Promise<number> =>
  (await auditedRequests(cluster)).filter(isWrite).length;

async function temporalTotals(temporal: Client): Promise<{ events: number; transitions: number; bytes: number }> {
  const runs = await forEach(await listAll(temporal), ({ id }) => temporal.workflow.getHandle(id).describe());
  const total = (count: (run: WorkflowExecutionDescription) => unknown): number =>
    runs.reduce((sum, run) => sum + Number(count(run)), 0);
  return {
    events: total((run) => run.historyLength),
    transitions: total((run) => run.raw.workflowExecutionInfo?.stateTransitionCount),
    bytes: total((run) => run.historySize),
  };
}

async function temporalActions({ temporal, names }: Run): Promise<Figures> {
  const { events, transitions, bytes } = await temporalTotals(temporal);
  return {
    'history events per cluster': events / names.length,
    'state transitions per cluster': transitions / names.length,
    'history per cluster, KB': bytes / 1000 / names.length,
  };
}

const untilWorks = ({ hub }: Run, labelSelector: string, count: number): Promise<void> =>
  untilCount(hub, ManifestWork, count, () => true, { labelSelector, metadataOnly: true });

async function importAll(run: Run, addCluster: FleetHub['addCluster']): Promise<Figures> {
  const { hub, names } = run;
  const [early, rest] = [names.slice(0, EARLY_CLUSTERS), names.slice(EARLY_CLUSTERS)];
  const add = (some: string[], total: number): Promise<unknown> =>
    Promise.all([
      untilCount(hub, ManagedCluster, total, isApplied),
      untilWorks(run, OWNED_SELECTOR, total),
      forEach(some, addCluster),
    ]);
  await add(early, early.length);
  await quiet(run);

  const state = { isOver: false };
  const imported = profiled('bulk import', () => add(rest, names.length)).finally(() => (state.isOver = true));
  const latencies: number[] = [];
  while (!state.isOver) {
    latencies.push(await changes.byKubernetes(run, nthOf(early, latencies.length)));
    await sleep(1000);
  }
  const { seconds, cpu } = await imported;
  return {
    'bulk import with add-ons, ms per cluster': (1000 * seconds) / rest.length,
    ...changes.percentiles('change by Kubernetes during it', latencies),
    'changes during it': latencies.length,
    ...cpu,
  };
}

async function deployToAll(run: Run): Promise<Figures> {
  const { hub, names } = run;
  const latecomer = ManagedCluster.named(names[0] ?? '');
  const clusterSelector = { matchExpressions: [{ key: 'late', operator: 'DoesNotExist' }] };
  const template = { ...ConfigMap.named('settings', 'default'), data: { padding: 'x'.repeat(2000) } };
  const deployable = { ...Deployable.named('all', 'fleetwright'), spec: { template, placement: { clusterSelector } } };
  await hub.patch(latecomer, { metadata: { labels: { late: 'true' } } });
  await quiet(run);
  const seconds = await secondsFor(() =>
    Promise.all([untilWorks(run, WORK_LABEL, names.length - 1), putDeployable(hub, deployable)]),
  );
  const arrived = untilWorks(run, WORK_LABEL, names.length);
  await quiet(run);
  const oneMore = await secondsFor(() =>
    Promise.all([arrived, hub.patch(latecomer, { metadata: { labels: { late: null } } })]),
  );
  return {
    'a Deployable to all, ms per cluster': (1000 * seconds) / names.length,
    'one more cluster for that Deployable, ms': 1000 * oneMore,
  };
}

async function singleChanges(run: Run): Promise<Figures> {
  const ways = { Kubernetes: changes.byKubernetes, REST: changes.byRest, signal: changes.bySignal, CLI: changes.byCli };
  const figures: Figures = {};
  let made = 0;
  for (const [way, change] of Object.entries(ways)) {
    const seconds = [];
    while (seconds.length < SAMPLES[way as keyof typeof ways])
      seconds.push(await change(run, nthOf(run.names, made++)));
    Object.assign(figures, changes.percentiles(`change by ${way}`, seconds));
  }
  return figures;
}

async function commands({ subject }: Run): Promise<Figures> {
  const figures: Figures = {};
  for (const command of COMMANDS) {
    const seconds = [];
    while (seconds.length < 3) seconds.push(await changes.secondsOfCommand(subject, ...command.split(' ')));
    figures[`${command}, ms`] = 1000 * (seconds.sort((a, b) => a - b)[1] ?? NaN);
  }
  return figures;
}

async function idle(run: Run, minutes: number): Promise<Figures> {
  const [writes, { events }] = [await writesSoFar(run), await temporalTotals(run.temporal)];
  const { seconds, cpu } = await profiled('idle', () => sendHeartbeats(run.hub, run.names, minutes * MINUTE_MS));
  return {
    'idle, writes': (await writesSoFar(run)) - writes,
    'idle, history events': (await temporalTotals(run.temporal)).events - events,
    'idle, % of a core': (100 * (cpu['idle, CPU s of program'] ?? NaN)) / seconds,
    "idle, Temporal's % of a core": (100 * (cpu['idle, CPU s of Temporal'] ?? NaN)) / seconds,
  };
}

async function restart(run: Run, start: () => Promise<Run['subject']>): Promise<Figures> {
  const { peakMb } = run.subject.memory();
  await run.subject.stop();
  const changed = nthOf(run.names, 1);
  const before = (await auditedRequests(run.cluster)).length;
  const untilEffect = await secondsFor(async () => {
    run.subject = await start();
    await changes.byKubernetes(run, changed);
  });
  const catchUp = await secondsFor(() => quiet(run));
  const requests = (await auditedRequests(run.cluster)).slice(before);
  return {
    'peak memory, MB': peakMb,
    'restart, s until a change takes effect': untilEffect,
    'restart, s until all is rechecked': untilEffect + catchUp - QUIET_MS / 1000,
    'restart, writes for other clusters': requests
      .filter(isWrite)
      .filter(
        ({ objectRef, responseStatus }) =>
          (objectRef?.namespace ?? objectRef?.name) !== changed && responseStatus?.code !== 409,
      ).length,
  };
}

/** About one change a second, all over the fleet. */
async function churn(run: Run, minutes: number): Promise<Figures> {
  const samples: number[] = [];
  for (const endsAt = Date.now() + minutes * MINUTE_MS; Date.now() < endsAt;) {
    await Promise.all([changes.byKubernetes(run, nthOf(run.names, samples.length)), sleep(1000)]);
    samples.push(run.subject.memory().nowMb);
  }
  const sixth = Math.ceil(samples.length / 6);
  const peaks = numbered('memory under changes, MB in sixth', samples.length > 0 ? 6 : 0).map(
    (name, index) => [name, Math.max(...samples.slice(index * sixth, (index + 1) * sixth))] as const,
  );
  return Object.fromEntries(peaks);
}

/** All five families on one hub: what a fleet costs to import, to change, to ask about, to leave alone and to restart. */
async function measure(sandbox: Sandbox, options: BenchOptions): Promise<Figures> {
  const { clusters = 3500, latencyMs, idleMinutes, churnMinutes } = options;
  const { hub: cluster, config, token, addCluster } = await prepareFleetHub(sandbox, latencyMs);
  const start = await prepareFleetwright(sandbox, cluster, config);
  const subject = await start();
  const connectionOptions = { address: subject.env.TEMPORAL_ADDRESS };
  const temporal = await connectTemporal({ namespace: 'default', connectionOptions });
  sandbox.own(() => temporal.connection.close());
  const run: Run = { cluster, hub: cluster.client, temporal, subject, token, names: numbered('cluster', clusters) };

  const figures: Figures = {};
  for (const part of [
    () => importAll(run, addCluster),
    () => temporalActions(run),
    () => deployToAll(run),
    () => commands(run),
    () => singleChanges(run),
    () => restart(run, start),
    () => idle(run, idleMinutes),
    () => churn(run, churnMinutes),
  ]) {
    const found = await Promise.race([part(), run.subject.crashed]);
    note(JSON.stringify(found, (_, value: unknown) => (typeof value === 'number' ? +value.toPrecision(3) : value)));
    Object.assign(figures, found);
    await quiet(run);
  }
  return figures;
}

export const fleetBenchmark: Benchmark = (options) => ({ Fleetwright: (sandbox) => measure(sandbox, options) });
