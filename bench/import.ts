import PQueue from 'p-queue';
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
import { addHiveCluster } from '../sandbox/hive.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { withUpstreamCrds } from '../sandbox/upstream.ts';
import {
  MEASURED_USER,
  prepareFleetwright,
  startSubject,
  untilCount,
  type Benchmark,
  type BenchOptions,
  type Figures,
  type Subject,
} from './measure.ts';

type Contender = (sandbox: Sandbox, hub: SandboxCluster) => Promise<() => Promise<Subject>>;

/** From the start of the process until every installed Hive cluster reports that its manifests are applied. */
async function measure(
  sandbox: Sandbox,
  { clusters = 200, latencyMs }: BenchOptions,
  contender: Contender,
): Promise<Figures> {
  const minimal = [...HUB_CRDS, minimalCrd(KlusterletConfig)];
  const crds = process.env.FLEETWRIGHT_UPSTREAM ? await withUpstreamCrds(minimal) : minimal;
  const [hub, spoke] = await Promise.all([
    sandbox.addCluster('hub', { crds, controllers: false, auditedUsers: [MEASURED_USER] }),
    sandbox.addCluster('spoke', { controllers: false }),
  ]);
  const proxy = await startDryRunProxy(spoke, latencyMs);
  sandbox.own(proxy.stop);
  const kubeconfig = renderKubeconfig(proxy.endpoint);
  await new PQueue({ concurrency: 16 }).addAll(
    Array.from({ length: clusters }, (_, index) => async () => {
      const name = `cluster-${index}`;
      await addHiveCluster(hub.client, { name, kubeconfig });
      await hub.client.create({ ...ConfigMap.named(ROOT_CA_CONFIG_MAP, name), data: { 'ca.crt': hub.authority.cert } });
    }),
  );
  const start = await contender(sandbox, hub);

  const applied = untilCount(
    hub.client,
    ManagedCluster,
    clusters,
    (cluster) => conditionOf(cluster, IMPORT_CONDITION)?.message === APPLIED_MESSAGE,
  );
  const startedAt = performance.now();
  const subject = await start();
  await Promise.race([applied, subject.crashed]);
  const seconds = (performance.now() - startedAt) / 1000;

  const { peakMb, cpuSeconds } = subject.usage();
  const onClusters = proxy.requests.length / clusters;
  const onHub = (await auditedRequests(hub)).length / clusters;
  return {
    'clusters per second': clusters / seconds,
    'requests per cluster': onHub + onClusters,
    'of them to the hub': onHub,
    'peak memory, MB': peakMb,
    'own CPU, seconds': cpuSeconds,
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
