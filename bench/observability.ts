import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterManagementAddOn, MultiClusterObservability } from '../activities/observability/kinds.ts';
import { objectsOf, readFootprint } from '../activities/observability/footprint.ts';
import { ALLOWLIST, HUB_NAMESPACE } from '../activities/observability/names.ts';
import { OWNED_SELECTOR } from '../activities/observability/ownership.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../activities/shared/ocm.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMap, Namespace } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { OBSERVABILITY_CRDS, SAMPLE_SETTINGS, supplyObservabilityInputs } from '../sandbox/stand-ins/observability.ts';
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

/** About the size of the list that the observability operator ships. */
const METRIC_NAMES = Array.from({ length: 400 }, (_, index) => `component_${index}_request_duration_seconds_total`);
const WORKS = { labelSelector: OWNED_SELECTOR, metadataOnly: true };

const SETTLE_MS = 1000;
const MODEL = 'model-cluster';

const atGeneration =
  (generation: number): Rounds['placed'] =>
  ({ client }, total) =>
    untilCount(client, ManifestWork, total, ({ metadata }) => metadata.generation === generation, WORKS);
const WORKS_WRITTEN: Rounds = { placed: atGeneration(1), changed: atGeneration(2) };

/** The writes that Fleetwright made for one cluster, made again for others with no reads and no Temporal. */
async function bareWrites(hub: KubeClient, names: string[]): Promise<Figures> {
  await forEach(names, (name) => hub.create(Namespace.named(name)));
  const templates = objectsOf(await readFootprint(hub, MODEL)).map(
    ({ metadata: { name, namespace, annotations }, ...fields }) =>
      JSON.stringify({
        ...fields,
        metadata: { name: `bare-${name}`, namespace, annotations, labels: { owner: 'bare' } },
      }),
  );
  const works: KubeObject[] = [];
  const placement = await secondsFor(() =>
    forEach(names, async (name) => {
      for (const template of templates) {
        const { status, ...object } = JSON.parse(template.replaceAll(MODEL, name)) as KubeObject;
        const created = await hub.create(object);
        if (object.kind === ManagedClusterAddOn.kind) await hub.patch(created, { status }, { subresource: 'status' });
        if (object.kind === ManifestWork.kind) works.push(created);
      }
    }),
  );
  const change = await secondsFor(() =>
    forEach(works, ({ metadata: { managedFields, ...metadata }, ...work }) =>
      hub.replace(
        JSON.parse(JSON.stringify({ ...work, metadata }).replace(/"interval":\d+/, '"interval":45')) as KubeObject,
      ),
    ),
  );
  return { 'the same placement bare, seconds': placement, 'the same change bare, seconds': change };
}

export async function supplyInputs({ client }: SandboxCluster): Promise<void> {
  await supplyObservabilityInputs(client);
  await client.patch(ConfigMap.named(ALLOWLIST, HUB_NAMESPACE), {
    data: { 'metrics_list.yaml': JSON.stringify({ names: METRIC_NAMES }) },
  });
}

/** Times two rounds: after the clusters are created, and after a setting is changed. */
async function measure(sandbox: Sandbox, count: number, { placed, changed, annotations }: Rounds): Promise<Figures> {
  const hub = await addHub(sandbox, [...HUB_CRDS, ...OBSERVABILITY_CRDS]);
  const { client } = hub;
  await supplyInputs(hub);
  const names = numbered('cluster', count);
  await forEach([MODEL, ...names], (name) => client.create(Namespace.named(name)));
  const addCluster = (name: string): Promise<ManagedCluster> =>
    client.create({
      ...ManagedCluster.named(name, undefined, { labels: { vendor: 'Other' }, annotations }),
      spec: { hubAcceptsClient: true },
    });

  const config = { observability: {}, clusterSelector: { matchLabels: { vendor: 'Other' } } };
  const subject = await (await prepareFleetwright(sandbox, hub, config))();
  const timed = (name: string, ...tasks: Promise<unknown>[]): ReturnType<typeof profiled> =>
    profiled(name, () => Promise.race([Promise.all(tasks), subject.crashed]));
  const requests = async (): Promise<number> => (await auditedRequests(hub)).length;

  // One cluster goes ahead, so that the clock starts after the process has published its inputs.
  await timed(
    'start',
    untilCount(client, ClusterManagementAddOn, 1, () => true),
  );
  await sleep(SETTLE_MS);
  await timed('start', placed(hub, 1), addCluster(MODEL));
  const atStart = await requests();
  const placement = await timed('placement', placed(hub, count + 1), forEach(names, addCluster));
  const afterPlacement = await requests();
  const settings = MultiClusterObservability.named(SAMPLE_SETTINGS.metadata.name);
  const spec = { observabilityAddonSpec: { interval: 30 } };
  const change = await timed('change', changed(hub, count + 1), client.patch(settings, { spec }));
  const figures = {
    'first placement, seconds': placement.seconds,
    'fleet-wide change, seconds': change.seconds,
    'requests per cluster, placement': (afterPlacement - atStart) / count,
    'requests per cluster, change': ((await requests()) - afterPlacement) / count,
    'peak memory, MB': subject.memory().peakMb,
    ...placement.cpu,
    ...change.cpu,
  };
  await subject.kill();
  return annotations ? figures : { ...figures, ...(await bareWrites(client, numbered('bare', count))) };
}

export const observabilityBenchmark: Benchmark = ({ clusters = 500 }) => ({
  Fleetwright: (sandbox) => measure(sandbox, clusters, WORKS_WRITTEN),
  'Empty passes': (sandbox) => measure(sandbox, clusters, EMPTY_PASSES),
});
