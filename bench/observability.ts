import { MultiClusterObservability } from '../activities/observability/kinds.ts';
import { objectsOf, readFootprint } from '../activities/observability/footprint.ts';
import { ALLOWLIST, HUB_NAMESPACE } from '../activities/observability/names.ts';
import { OWNED_SELECTOR } from '../activities/observability/ownership.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../activities/shared/ocm.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMap, Namespace } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { OBSERVABILITY_CRDS, SAMPLE_SETTINGS, supplyObservabilityInputs } from '../sandbox/stand-ins/observability.ts';
import { withUpstreamCrds } from '../sandbox/upstream.ts';
import {
  forEach,
  secondsFor,
  MEASURED_USER,
  prepareFleetwright,
  untilCount,
  type Benchmark,
  type BenchOptions,
  type Figures,
} from './measure.ts';

/** About the size of the list that the observability operator ships. */
const METRIC_NAMES = Array.from({ length: 400 }, (_, index) => `component_${index}_request_duration_seconds_total`);
const WORKS = { labelSelector: OWNED_SELECTOR, metadataOnly: true };

const addCluster = (hub: KubeClient, name: string): Promise<ManagedCluster> =>
  hub.create({
    ...ManagedCluster.named(name, undefined, { labels: { vendor: 'Other' } }),
    spec: { hubAcceptsClient: true },
  });

/** The writes that Fleetwright made for `model`, made again for other clusters with no reads and no Temporal. */
async function bareWrites(
  hub: KubeClient,
  model: string,
  names: string[],
): Promise<[placement: number, change: number]> {
  const templates = objectsOf(await readFootprint(hub, model)).map(
    ({ metadata: { name, namespace, annotations }, ...fields }) =>
      // Another owner, so that the running Fleetwright does not react.
      JSON.stringify({
        ...fields,
        metadata: { name: `bare-${name}`, namespace, annotations, labels: { owner: 'bare' } },
      }),
  );
  const works: KubeObject[] = [];
  const placement = await secondsFor(() =>
    forEach(names, async (name) => {
      await hub.create({ ...ManagedCluster.named(name), spec: { hubAcceptsClient: true } });
      for (const template of templates) {
        const { status, ...object } = JSON.parse(template.replaceAll(model, name)) as KubeObject;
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
  return [placement, change];
}

/** From creating the clusters until each has its work; then from a changed setting until each work has it. */
async function measure(sandbox: Sandbox, { clusters: count = 500 }: BenchOptions): Promise<Figures> {
  const minimal = [...HUB_CRDS, ...OBSERVABILITY_CRDS];
  const crds = process.env.FLEETWRIGHT_UPSTREAM ? await withUpstreamCrds(minimal) : minimal;
  const hub = await sandbox.addCluster('hub', { crds, controllers: false, auditedUsers: [MEASURED_USER] });
  const { client } = hub;
  await supplyObservabilityInputs(client);
  await client.patch(ConfigMap.named(ALLOWLIST, HUB_NAMESPACE), {
    data: { 'metrics_list.yaml': JSON.stringify({ names: METRIC_NAMES }) },
  });
  const namesOf = (prefix: string): string[] => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  const model = 'model-cluster';
  await forEach([model, ...namesOf('cluster'), ...namesOf('bare')], (name) => client.create(Namespace.named(name)));

  const config = { observability: {}, clusterSelector: { matchLabels: { vendor: 'Other' } } };
  const subject = await (await prepareFleetwright(sandbox, hub, config))();
  const until = (total: number, generation: number, action: () => Promise<unknown>): Promise<number> =>
    secondsFor(() => {
      const reached = untilCount(
        client,
        ManifestWork,
        total,
        ({ metadata }) => metadata.generation === generation,
        WORKS,
      );
      return Promise.race([Promise.all([reached, action()]), subject.crashed]);
    });
  const requests = async (): Promise<number> => (await auditedRequests(hub)).length;

  await until(1, 1, () => addCluster(client, model)); // So that the clock starts after the process has.
  const atStart = await requests();
  const placement = await until(count + 1, 1, () => forEach(namesOf('cluster'), (name) => addCluster(client, name)));
  const afterPlacement = await requests();
  const change = await until(count + 1, 2, () =>
    client.patch(MultiClusterObservability.named(SAMPLE_SETTINGS.metadata.name), {
      spec: { observabilityAddonSpec: { interval: 30 } },
    }),
  );
  const afterChange = await requests();
  const { peakMb, cpuSeconds } = subject.usage();
  const [barePlacement, bareChange] = await bareWrites(client, model, namesOf('bare'));
  return {
    'first placement, seconds': placement,
    'the same writes bare, seconds': barePlacement,
    'fleet-wide change, seconds': change,
    'the same updates bare, seconds': bareChange,
    'requests per cluster, placement': (afterPlacement - atStart) / count,
    'requests per cluster, change': (afterChange - afterPlacement) / count,
    'peak memory, MB': peakMb,
    'own CPU, seconds': cpuSeconds,
  };
}

export const observabilityBenchmark: Benchmark = (options) => ({ Fleetwright: (sandbox) => measure(sandbox, options) });
