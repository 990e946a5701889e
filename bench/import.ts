import { ROOT_CA_CONFIG_MAP } from '../activities/import/names.ts';
import { APPLIED_MESSAGE, IMPORT_CONDITION } from '../activities/import/progress.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { conditionOf } from '../kube/conditions.ts';
import { minimalCrd } from '../kube/crd.ts';
import { ConfigMap, Namespace } from '../kube/kinds.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import { KlusterletConfig } from '../activities/import/kinds.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { startDryRunProxy } from '../sandbox/dry-run-proxy.ts';
import { addHiveCluster, type HiveCluster } from '../sandbox/hive.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { profiled } from './cpu.ts';
import {
  addHub,
  forEach,
  numbered,
  prepareFleetwright,
  startSubject,
  untilCount,
  type Benchmark,
  type BenchOptions,
  type Figures,
  type Subject,
} from './measure.ts';

type Contender = (sandbox: Sandbox, hub: SandboxCluster) => Promise<() => Promise<Subject>>;

/** With the CA that a controller manager would publish in its namespace. */
export async function addInstalledCluster({ client, authority }: SandboxCluster, cluster: HiveCluster): Promise<void> {
  await addHiveCluster(client, cluster, [
    { ...ConfigMap.named(ROOT_CA_CONFIG_MAP, cluster.name), data: { 'ca.crt': authority.cert } },
  ]);
}

export const isApplied = (cluster: ManagedCluster): boolean =>
  conditionOf(cluster, IMPORT_CONDITION)?.message === APPLIED_MESSAGE;

/** From the start of the process until every installed Hive cluster reports that its manifests are applied. */
async function measure(
  sandbox: Sandbox,
  { clusters = 200, latencyMs }: BenchOptions,
  contender: Contender,
): Promise<Figures> {
  const [hub, spoke] = await Promise.all([
    addHub(sandbox, [...HUB_CRDS, minimalCrd(KlusterletConfig)]),
    sandbox.addCluster('spoke', { controllers: false }),
  ]);
  const proxy = await startDryRunProxy(spoke, latencyMs);
  sandbox.own(proxy.stop);
  const kubeconfig = renderKubeconfig(proxy.endpoint);
  await forEach(numbered('cluster', clusters), (name) => addInstalledCluster(hub, { name, kubeconfig }));
  const start = await contender(sandbox, hub);

  const applied = untilCount(hub.client, ManagedCluster, clusters, isApplied);
  let peakMb = 0;
  const { seconds, cpu } = await profiled('import', async () => {
    const subject = await start();
    await Promise.race([applied, subject.crashed]);
    ({ peakMb } = subject.memory());
  });

  const onClusters = proxy.requests.length / clusters;
  const onHub = (await auditedRequests(hub)).length / clusters;
  return {
    'clusters per second': clusters / seconds,
    'requests per cluster': onHub + onClusters,
    'of them to the hub': onHub,
    'peak memory, MB': peakMb,
    ...cpu,
  };
}

const fleetwright: Contender = (sandbox, hub) =>
  prepareFleetwright(sandbox, hub, { import: { hubUrl: hub.endpoint.server } });

/** stolostron's managedcluster-import-controller, at 50 clusters at once and 2,000 requests per second. */
const tunedController =
  (binary: string): Contender =>
  async (sandbox, hub) => {
    const namespace = 'open-cluster-management';
    await hub.client.create(Namespace.named(namespace));
    await hub.client.create({
      ...KlusterletConfig.named('global'),
      spec: { hubKubeAPIServerConfig: { url: hub.endpoint.server } },
    });
    const flags = [
      '--deploy-on-ocp=false',
      '--feature-gates=AgentRegistration=false',
      '--kube-api-qps=2000',
      '--kube-api-burst=4000',
      `--leader-election-namespace=${namespace}`,
    ];
    const images = ['REGISTRATION_OPERATOR_IMAGE', 'REGISTRATION_IMAGE', 'WORK_IMAGE'].map(
      (name) => [name, 'example.com/agent:1'] as const,
    );
    return () =>
      startSubject(sandbox, hub, [binary, ...flags], {
        POD_NAMESPACE: namespace,
        MAX_CONCURRENT_RECONCILES: '50',
        ...Object.fromEntries(images),
      });
  };

export const importBenchmark: Benchmark = (options) => ({
  Fleetwright: (sandbox) => measure(sandbox, options, fleetwright),
  ...(options.peer && {
    'Go controller, tuned': (sandbox) => measure(sandbox, options, tunedController(options.peer ?? '')),
  }),
});
