import { setTimeout as sleep } from 'node:timers/promises';
import { Deployable, DEPLOYABLE_CRD, Placement, PlacementDecision } from '../activities/deployables/kinds.ts';
import { IS_LOCAL, PLACEMENT_LABEL } from '../activities/deployables/names.ts';
import { AVAILABLE, ManagedCluster, ManifestWork } from '../activities/shared/ocm.ts';
import { KubeClient } from '../kube/client.ts';
import { setConditions } from '../kube/conditions.ts';
import { minimalCrd } from '../kube/crd.ts';
import { ConfigMap, defineKind, Namespace } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { freePort } from '../sandbox/server-process.ts';
import { putDeployable } from '../starters/operations/deployables.ts';
import { profiled } from './cpu.ts';
import { addHub, forEach, MEASURED_USER, numbered, prepareFleetwright, startSubject, untilCount } from './measure.ts';
import type { Benchmark, BenchOptions, Figures, Subject } from './measure.ts';

const HOME = 'bench';
const DECISION_SIZE = 100;
/** Lets a watch open, and the last phase's echoes die down, before the clock starts. */
const SETTLE_MS = 3000;
const ReplicaSet = defineKind(
  'work.open-cluster-management.io/v1alpha1',
  'ManifestWorkReplicaSet',
  'manifestworkreplicasets',
  'Namespaced',
);

interface Contestant {
  subject: Subject;
  /** Creates or updates the one object that asks for `manifest` on every cluster. */
  publish: (manifest: KubeObject) => Promise<unknown>;
}

type Contender = (sandbox: Sandbox, hub: SandboxCluster, names: string[]) => Promise<Contestant>;

type Timed = Awaited<ReturnType<typeof profiled>>;

async function deleteWorks(client: KubeClient): Promise<ManifestWork[]> {
  const works = await client.list(ManifestWork);
  await forEach(works, (work) => client.delete(work));
  return works;
}

/** From `start` until every cluster has a work with this version. */
async function delivery(
  client: KubeClient,
  names: string[],
  version: string,
  start: () => Promise<unknown>,
): Promise<Timed> {
  const hasVersion = ({ spec }: ManifestWork): boolean =>
    (spec?.workload?.manifests?.[0] as ConfigMap).data?.version === version;
  const arrived = untilCount(client, ManifestWork, names.length, hasVersion);
  await sleep(SETTLE_MS);
  return profiled(version, () => Promise.all([start(), arrived]));
}

async function measure(sandbox: Sandbox, options: BenchOptions, contender: Contender): Promise<Figures> {
  const { clusters: count = 1000, payloadKb } = options;
  const payload = (version: string): KubeObject => ({
    ...ConfigMap.named('settings', 'default'),
    data: { version, padding: 'x'.repeat(1000 * payloadKb) },
  });
  const minimal = [
    ...HUB_CRDS,
    DEPLOYABLE_CRD,
    ...[Placement, PlacementDecision, ReplicaSet].map((kind) => minimalCrd(kind)),
  ];
  const hub = await addHub(sandbox, minimal);
  const { client } = hub;
  const names = numbered('cluster', count);
  await forEach([HOME, ...names], (name) => client.create(Namespace.named(name)));
  await forEach(names, async (name) => {
    const cluster = await client.create({ ...ManagedCluster.named(name), spec: { hubAcceptsClient: true } });
    await setConditions(client, cluster, { type: AVAILABLE, status: 'True', reason: 'Available', message: '' });
  });

  // Audited like the contender's writes, and made while it is not running, so that its watches do not slow them down.
  const writer = KubeClient.connect(await hub.endpointFor(MEASURED_USER, ['system:masters']));
  sandbox.own(() => writer.close());
  const writeBare = async ({ metadata: { labels, annotations }, spec }: ManifestWork): Promise<[Timed, Timed]> => {
    const round = (version: string, write: (work: ManifestWork) => Promise<unknown>): Promise<Timed> => {
      const manifests = (spec?.workload?.manifests ?? []).map((old) => ({ ...old, data: payload(version).data }));
      const workOf = (name: string): ManifestWork => ({
        ...ManifestWork.named('bare', name, { labels, annotations }),
        spec: { ...spec, workload: { manifests } },
      });
      return delivery(client, names, version, () => forEach(names, (name) => write(workOf(name))));
    };
    const creates = await round('bare creates', (work) => writer.create(work));
    const applies = await round('bare applies', (work) => writer.serverSideApply(work));
    await deleteWorks(client);
    return [creates, applies];
  };
  const plainWork = { ...ManifestWork.named('bare'), spec: { workload: { manifests: [payload('')] } } };
  const [bareCreates, bareApplies] = await writeBare(plainWork);

  const { subject, publish } = await contender(sandbox, hub, names);
  const timed = (version: string): Promise<Timed> =>
    Promise.race([delivery(client, names, version, () => publish(payload(version))), subject.crashed]);
  const before = (await auditedRequests(hub)).length;
  const created = await timed('first delivery');
  const updated = await timed('update');
  const requests = (await auditedRequests(hub)).length - before;
  const { peakMb } = subject.memory();

  await subject.kill();
  const [ownWork = plainWork] = await deleteWorks(client);
  const [ownCreates, ownApplies] = await writeBare(ownWork);
  return {
    'first delivery, works per second': count / created.seconds,
    'bare creates per second': count / bareCreates.seconds,
    'update, works per second': count / updated.seconds,
    'bare applies per second': count / bareApplies.seconds,
    'update, % of bare applies': (100 * bareApplies.seconds) / updated.seconds,
    'its own works, bare creates per second': count / ownCreates.seconds,
    'its own works, bare applies per second': count / ownApplies.seconds,
    'requests per cluster, both': requests / count,
    'peak memory, MB': peakMb,
    ...created.cpu,
    ...updated.cpu,
  };
}

const fleetwright: Contender = async (sandbox, hub) => {
  const subject = await (await prepareFleetwright(sandbox, hub, { deployables: { adminNamespaces: [HOME] } }))();
  const signal = Deployable.named('started', HOME, { annotations: { [IS_LOCAL]: 'true' } });
  await hub.client.create({ ...signal, spec: { template: ConfigMap.named('started') } });
  await Promise.race([
    untilCount(hub.client, Deployable, 1, ({ status }) => status?.phase === 'Deployed'),
    subject.crashed,
  ]);
  const publish = (template: KubeObject): Promise<unknown> =>
    putDeployable(hub.client, {
      ...Deployable.named('settings', HOME),
      spec: { template, placement: { clusterSelector: {} } },
    });
  return { subject, publish };
};

async function decide(client: KubeClient, names: string[]): Promise<void> {
  const status = { subresource: 'status' };
  const groups = numbered('all', Math.ceil(names.length / DECISION_SIZE));
  const group = 'cluster.open-cluster-management.io/decision-group';
  const labels = { [PLACEMENT_LABEL]: 'all', [`${group}-index`]: '0', [`${group}-name`]: '' };
  for (const [index, name] of groups.entries()) {
    const members = names.slice(index * DECISION_SIZE, (index + 1) * DECISION_SIZE);
    const decision = await client.create(PlacementDecision.named(name, HOME, { labels }));
    await client.patch(
      decision,
      { status: { decisions: members.map((clusterName) => ({ clusterName, reason: '' })) } },
      status,
    );
  }
  const placement = await client.create({ ...Placement.named('all', HOME), spec: {} });
  await client.patch(placement, { status: { numberOfSelectedClusters: names.length } }, status);
}

/** OCM's ManifestWorkReplicaSet controller, at 2,000 requests per second. The binary is OCM's `work`. */
const tunedController =
  (binary: string): Contender =>
  async (sandbox, hub, names) => {
    await decide(hub.client, names);
    const flags = [
      '--feature-gates=ManifestWorkReplicaSet=true',
      '--kube-api-qps=2000',
      '--kube-api-burst=4000',
      '--disable-leader-election',
      `--namespace=${HOME}`,
      `--listen=127.0.0.1:${await freePort()}`,
    ];
    const command = ['/bin/sh', '-c', 'exec "$@" --kubeconfig="$KUBECONFIG"', 'sh', binary, 'manager', ...flags];
    const subject = await startSubject(sandbox, hub, command, { TMPDIR: sandbox.directory });
    const isWatching = async (): Promise<boolean> =>
      (await auditedRequests(hub)).some(
        ({ verb, objectRef }) => verb === 'watch' && objectRef?.resource === ReplicaSet.plural,
      );
    while (!(await isWatching())) await Promise.race([sleep(200), subject.crashed]);
    const publish = (manifest: KubeObject): Promise<unknown> =>
      hub.client.serverSideApply({
        ...ReplicaSet.named('settings', HOME),
        spec: {
          placementRefs: [{ name: 'all', rolloutStrategy: { type: 'All' } }],
          manifestWorkTemplate: { workload: { manifests: [manifest] } },
        },
      });
    return { subject, publish };
  };

export const deployablesBenchmark: Benchmark = ({ peer, ...options }) => ({
  Fleetwright: (sandbox) => measure(sandbox, options, fleetwright),
  ...(peer && { 'Go controller, tuned': (sandbox) => measure(sandbox, options, tunedController(peer)) }),
});
