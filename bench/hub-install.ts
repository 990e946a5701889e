import { HUB_CONDITION, PIN_ANNOTATION, RELEASE_CATALOG } from '../activities/hub-install/names.ts';
import { renderOperatorWork } from '../activities/hub-install/render.ts';
import { ManagedCluster, ManifestWork } from '../activities/shared/ocm.ts';
import { renderPullSecret } from '../activities/shared/pull-secret.ts';
import type { KubeClient } from '../kube/client.ts';
import { conditionOf, setConditions } from '../kube/conditions.ts';
import { Namespace } from '../kube/kinds.ts';
import { toBase64, type ObjectMeta } from '../kube/objects.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { profiled } from './cpu.ts';
import { EMPTY_PASSES, type Rounds } from './empty-passes.ts';
import {
  addHub,
  forEach,
  numbered,
  secondsFor,
  prepareFleetwright,
  untilCount,
  type Benchmark,
  type Figures,
} from './measure.ts';

const PIN = { channel: 'release-2.14', source: RELEASE_CATALOG };
const SELECTED = { vendor: 'OpenShift', role: 'hub' };

const pullSecret = (version: number): { name: string; credentials: string } => ({
  name: 'pull-secret',
  credentials: toBase64(JSON.stringify({ auths: { 'registry.example': { auth: `version-${version}` } } })),
});
const sourceSecret = (version: number): ReturnType<typeof renderPullSecret> =>
  renderPullSecret(pullSecret(version).name, 'fleetwright', pullSecret(version).credentials);

async function hubWithSecret(sandbox: Sandbox): Promise<SandboxCluster> {
  const hub = await addHub(sandbox, HUB_CRDS);
  await hub.client.create(Namespace.named('fleetwright'));
  await hub.client.create(sourceSecret(1));
  return hub;
}

function addClusters(hub: KubeClient, count: number, metadata?: Partial<ObjectMeta>): Promise<ManagedCluster[]> {
  return forEach(numbered('cluster', count), async (name) => {
    await hub.create(Namespace.named(name));
    return hub.create({
      ...ManagedCluster.named(name, undefined, metadata),
      spec: { hubAcceptsClient: true },
    });
  });
}

/** Times two rounds: after the clusters are labelled, and after the pull secret is replaced. */
async function measure(sandbox: Sandbox, count: number, { placed, changed, annotations }: Rounds): Promise<Figures> {
  const hub = await hubWithSecret(sandbox);
  const { client } = hub;
  const clusters = await addClusters(client, count + 1, { annotations });
  const hubInstall = {
    clusterSelector: { matchLabels: SELECTED },
    channel: PIN.channel,
    pullSecret: pullSecret(1).name,
  };
  const subject = await (await prepareFleetwright(sandbox, hub, { hubInstall }))();
  const select = (some: ManagedCluster[]): Promise<unknown> =>
    forEach(some, (cluster) => client.patch(cluster, { metadata: { labels: SELECTED } }));
  const timed = (name: string, ...tasks: Promise<unknown>[]): ReturnType<typeof profiled> =>
    profiled(name, () => Promise.race([Promise.all(tasks), subject.crashed]));
  const requests = async (): Promise<number> => (await auditedRequests(hub)).length;

  // One cluster goes ahead, so that the clock starts after the process has.
  await timed('start', placed(hub, 1), select(clusters.slice(0, 1)));
  const atStart = await requests();
  const placement = await timed('placement', placed(hub, count + 1), select(clusters.slice(1)));
  const afterPlacement = await requests();
  const change = await timed('change', changed(hub, count + 1), client.replace(sourceSecret(2)));
  return {
    'first placement, seconds': placement.seconds,
    'fleet-wide change, seconds': change.seconds,
    'requests per cluster, placement': (afterPlacement - atStart) / count,
    'requests per cluster, change': ((await requests()) - afterPlacement) / count,
    'peak memory, MB': subject.memory().peakMb,
    ...placement.cpu,
    ...change.cpu,
  };
}

const fleetwright = (sandbox: Sandbox, count: number): Promise<Figures> =>
  measure(sandbox, count, {
    placed: ({ client }, total) =>
      untilCount(client, ManagedCluster, total, (cluster) => conditionOf(cluster, HUB_CONDITION) !== undefined),
    changed: ({ client }, total) =>
      untilCount(client, ManifestWork, total, ({ metadata }) => metadata.generation === 2, { metadataOnly: true }),
  });

/** The same writes, with no reads and no Temporal. The labelling is counted with the empty passes. */
async function bareWrites(sandbox: Sandbox, count: number): Promise<Figures> {
  const { client } = await hubWithSecret(sandbox);
  const clusters = await addClusters(client, count);
  const workOf = (cluster: ManagedCluster, version: number): ManifestWork =>
    renderOperatorWork(cluster, {
      agentNamespace: 'open-cluster-management-agent',
      pin: PIN,
      pullSecret: pullSecret(version),
    });
  const placed: [ManagedCluster, ManifestWork][] = [];
  const placement = await secondsFor(() =>
    forEach(clusters, async (cluster) => {
      const annotations = { [PIN_ANNOTATION]: JSON.stringify(PIN) };
      const pinned = await client.patch(cluster, { metadata: { annotations } });
      placed.push([cluster, await client.create(workOf(cluster, 1))]);
      await setConditions(client, pinned, { type: HUB_CONDITION, status: 'False', reason: 'Installing', message: '' });
    }),
  );
  const change = await secondsFor(() =>
    forEach(placed, ([cluster, work]) => client.replace({ ...work, spec: workOf(cluster, 2).spec })),
  );
  return { 'first placement, seconds': placement, 'fleet-wide change, seconds': change };
}

export const hubInstallBenchmark: Benchmark = ({ clusters = 500 }) => ({
  Fleetwright: (sandbox) => fleetwright(sandbox, clusters),
  'Empty passes': (sandbox) => measure(sandbox, clusters, EMPTY_PASSES),
  'Bare writes': (sandbox) => bareWrites(sandbox, clusters),
});
