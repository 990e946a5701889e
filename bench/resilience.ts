import { setTimeout as sleep } from 'node:timers/promises';
import { importSecretOf } from '../activities/import/names.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import { Secret } from '../kube/kinds.ts';
import { startDryRunProxy } from '../sandbox/dry-run-proxy.ts';
import { startFaultProxy } from '../sandbox/fault-proxy.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { connectTemporal } from '../starters/temporal/connection.ts';
import { WAKE_SIGNAL } from '../workflows/contract.ts';
import { addInstalledCluster, isApplied } from './import.ts';
import { addHub, forEach, numbered, prepareFleetwright, secondsFor, untilCount } from './measure.ts';
import type { Benchmark, Figures, Subject } from './measure.ts';

const WAKE_UPS = 20_000;
const STANDBY_START_MS = 8000;

/** Installed clusters, some of which accept connections and never answer. Returns what starts a process on them. */
async function prepare(
  sandbox: Sandbox,
  count: number,
  hangs: (index: number) => boolean = () => false,
): Promise<{ hub: SandboxCluster; start: (...flags: string[]) => Promise<Subject> }> {
  const [hub, spoke] = await Promise.all([
    addHub(sandbox, HUB_CRDS),
    sandbox.addCluster('spoke', { controllers: false }),
  ]);
  const [healthy, silent] = await Promise.all([startDryRunProxy(spoke), startFaultProxy(spoke)]);
  for (const proxy of [healthy, silent]) sandbox.own(proxy.stop);
  silent.fault = () => 'silence';
  await forEach(numbered('cluster', count), (name, index) => {
    const endpoint = hangs(index) ? { ...silent.endpoint, token: 'unread' } : healthy.endpoint;
    return addInstalledCluster(hub, { name, kubeconfig: renderKubeconfig(endpoint) });
  });
  return { hub, start: await prepareFleetwright(sandbox, hub, { import: { hubUrl: hub.endpoint.server } }) };
}

/** From the start of the process until the four in five that never hang are applied. */
async function importHealthy(sandbox: Sandbox, count: number, othersHang: boolean): Promise<Figures> {
  const isOther = (index: number): boolean => index % 5 === 0;
  const { hub, start } = await prepare(sandbox, count, (index) => othersHang && isOther(index));
  const healthy = new Set(numbered('cluster', count).filter((_, index) => !isOther(index)));
  const isDone = (cluster: ManagedCluster): boolean => healthy.has(cluster.metadata.name) && isApplied(cluster);
  const applied = untilCount(hub.client, ManagedCluster, healthy.size, isDone);
  return {
    'the healthy ones, seconds': await secondsFor(async () => Promise.race([applied, (await start()).crashed])),
  };
}

export const hangingBenchmark: Benchmark = ({ clusters = 100 }) => ({
  'All answer': (sandbox) => importHealthy(sandbox, clusters, false),
  'A fifth hang': (sandbox) => importHealthy(sandbox, clusters, true),
});

/** From killing the leader and making a change, until another process has acted on it. */
async function failover(sandbox: Sandbox, count: number): Promise<Figures> {
  const { hub, start } = await prepare(sandbox, count);
  const leader = await start();
  await untilCount(hub.client, ManagedCluster, count, isApplied);
  await start('--roles=watcher,worker');
  await sleep(STANDBY_START_MS);
  const old = await hub.client.read(importSecretOf('cluster-0'));
  const isBack = ({ metadata: { name, uid } }: Secret): boolean =>
    name === old.metadata.name && uid !== old.metadata.uid;
  const seconds = await secondsFor(async () => {
    await leader.kill();
    await hub.client.delete(old);
    await untilCount(hub.client, Secret, 1, isBack, { namespace: old.metadata.namespace });
  });
  return { 'until the change has its effect, seconds': seconds };
}

export const failoverBenchmark: Benchmark = ({ clusters = 100 }) => ({
  Fleetwright: (sandbox) => failover(sandbox, clusters),
});

/** Signals one workflow as fast as one sender can, far past the watcher's own limit. A refusal fails the run. */
async function wakeUps(sandbox: Sandbox): Promise<Figures> {
  const { hub, start } = await prepare(sandbox, 1);
  const { env } = await start();
  await untilCount(hub.client, ManagedCluster, 1, isApplied);
  const temporal = await connectTemporal({
    namespace: 'default',
    connectionOptions: { address: env.TEMPORAL_ADDRESS },
  });
  sandbox.own(() => temporal.connection.close());
  const workflow = temporal.workflow.getHandle('import:cluster-0');
  const seconds = await secondsFor(async () => {
    for (let sent = 0; sent < WAKE_UPS; sent++) await workflow.signal(WAKE_SIGNAL);
  });

  const lengths = [(await workflow.describe()).historyLength];
  await sleep(2000); // Listings lag.
  for await (const run of temporal.workflow.list({ query: "ExecutionStatus = 'ContinuedAsNew'" }))
    lengths.push(run.historyLength);
  return { 'signals per second': WAKE_UPS / seconds, runs: lengths.length, 'longest history': Math.max(...lengths) };
}

export const wakeUpsBenchmark: Benchmark = () => ({ Fleetwright: wakeUps });
