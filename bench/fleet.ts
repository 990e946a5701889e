import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { importSecretOf, ROOT_CA_CONFIG_MAP } from '../activities/import/names.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { ConfigMap, Namespace, Secret } from '../kube/kinds.ts';
import { auditedRequests, isWrite } from '../sandbox/audit.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import {
  CLI_PATH,
  forEach,
  MEASURED_USER,
  prepareFleetwright,
  secondsFor,
  untilCount,
  type Benchmark,
  type Figures,
} from './measure.ts';

const IDLE_SECONDS = 60;
const CHANGES = 50;

/** A settled fleet under the import family: what it costs to leave alone, to ask about, to change and to restart. */
async function measure(sandbox: Sandbox, clusters: number): Promise<Figures> {
  const hub = await sandbox.addCluster('hub', { crds: HUB_CRDS, controllers: false, auditedUsers: [MEASURED_USER] });
  const { client } = hub;
  const names = Array.from({ length: clusters }, (_, index) => `cluster-${index}`);
  await forEach(names, async (name) => {
    await client.create(Namespace.named(name));
    await client.create({ ...ConfigMap.named(ROOT_CA_CONFIG_MAP, name), data: { 'ca.crt': hub.authority.cert } });
    await client.create({ ...ManagedCluster.named(name), spec: { hubAcceptsClient: true } });
  });
  const start = await prepareFleetwright(sandbox, hub, { import: { hubUrl: hub.endpoint.server } });
  const writes = async (): Promise<number> => (await auditedRequests(hub)).filter(isWrite).length;

  /** From deleting a cluster's import Secret until it is back. */
  async function change(name: string): Promise<number> {
    const old = (await client.get(importSecretOf(name))) as Secret;
    return secondsFor(async () => {
      await client.delete(old);
      while (!(await client.get(old))) await sleep(5);
    });
  }

  const settled = untilCount(client, ManagedCluster, clusters, ({ status }) => status !== undefined);
  const subject = await start();
  await Promise.race([settled, subject.crashed]);
  await sleep(10_000);

  const [writesBefore, { cpuSeconds }] = [await writes(), subject.usage()];
  await sleep(IDLE_SECONDS * 1000);
  const idle = {
    'idle, % of a core': (100 * (subject.usage().cpuSeconds - cpuSeconds)) / IDLE_SECONDS,
    'idle, writes': (await writes()) - writesBefore,
  };

  const cli = (...args: string[]): Promise<number> =>
    secondsFor(() =>
      promisify(execFile)(process.execPath, [CLI_PATH, ...args], {
        env: { ...process.env, ...subject.env },
        maxBuffer: Infinity,
      }),
    );
  const commands = { 'status, s': await cli('status'), 'why, s': await cli('why'), '--help, s': await cli('--help') };

  const latencies = [];
  for (let index = 0; index < CHANGES; index++) {
    latencies.push(1000 * (await change(names[Math.floor((index * clusters) / CHANGES)] ?? '')));
    await sleep(250);
  }
  latencies.sort((a, b) => a - b);
  const { peakMb } = subject.usage();

  await subject.stop();
  const restartSeconds = await secondsFor(async () => {
    await start();
    await change(names[0] ?? '');
  });
  return {
    ...idle,
    ...commands,
    'one change, median ms': latencies[CHANGES / 2] ?? NaN,
    'one change, slowest ms': latencies.at(-1) ?? NaN,
    'peak memory, MB': peakMb,
    'from a kill until a change takes effect, s': restartSeconds,
  };
}

export const fleetBenchmark: Benchmark = ({ clusters = 3500 }) => ({
  Fleetwright: (sandbox) => measure(sandbox, clusters),
});
