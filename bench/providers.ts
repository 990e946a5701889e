import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import PQueue from 'p-queue';
import which from 'which';
import { providersConfigSchema } from '../activities/providers/config.ts';
import { CORE, DEFAULT_NAMESPACE, isCrd, type Provider } from '../activities/providers/names.ts';
import { render } from '../activities/providers/render.ts';
import { packComponents, unpackComponents } from '../activities/providers/transport.ts';
import { KubeClient } from '../kube/client.ts';
import { installCrd } from '../kube/crd.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import { ConfigMap, Deployment, Namespace } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import { auditedRequests } from '../sandbox/audit.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { componentsOf, loadSample } from '../sandbox/demo/sample-provider.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { standInForDeployments } from '../sandbox/stand-ins/deployments.ts';
import { upstreamManifests } from '../sandbox/upstream.ts';
import { profiled } from './cpu.ts';
import {
  addHub,
  MEASURED_USER,
  prepareFleetwright,
  secondsFor,
  untilCount,
  type Benchmark,
  type Figures,
} from './measure.ts';

const RELEASE_FILE = 'infrastructure-aws-v2.9.2.zstd.configmap.yaml';
const AWS: Provider = { type: 'infrastructure', name: 'aws' };
const IMAGES = { 'aws-cluster-api-controllers': 'registry.example/aws:1' };
const CONFIG = { platform: 'AWS', images: IMAGES };
const EDITION_LABEL = 'bench.fleetwright.io/edition';
const SETTLE_MS = 3000;

interface Edition {
  name: string;
  configMap: ConfigMap;
  objects: KubeObject[];
}

/** Prepares an edition, untimed, and returns what rolls it out. */
type Installer = (edition: Edition) => Promise<() => Promise<unknown>>;
type Contender = (sandbox: Sandbox, hub: SandboxCluster) => Promise<Installer>;

/** The real AWS release. Between editions, the objects' labels and every CRD's schema differ. */
async function editionOf(name: string): Promise<Edition> {
  const [original] = (await upstreamManifests('providers', RELEASE_FILE)) as [ConfigMap];
  const components = unpackComponents(original)
    .replace(/^ {2}labels:\n/gm, `$&    ${EDITION_LABEL}: ${name}\n`)
    .replace(/openAPIV3Schema:\n( +)/g, `$&title: ${name}\n$1`);
  const empty = ConfigMap.named(AWS.name, DEFAULT_NAMESPACE, { labels: original.metadata.labels });
  const configMap = packComponents(empty, components, RELEASE_FILE);
  const values = { variables: new Map<string, string>(), secretNames: [], images: new Map(Object.entries(IMAGES)) };
  const { objects, problems } = await render(AWS, [configMap], values, providersConfigSchema.parse(CONFIG));
  if (problems[0]) throw problems[0];
  return { name, configMap, objects };
}

async function untilEstablished(client: KubeClient, { objects }: Edition): Promise<void> {
  for (const crd of objects.filter(isCrd)) await installCrd(client, crd);
}

/** Each time runs until every object is written. Fleetwright's starts at the write of the ConfigMap. */
async function measure(sandbox: Sandbox, contender: Contender): Promise<Figures> {
  const hub = await addHub(sandbox, []);
  await hub.client.create(Namespace.named(DEFAULT_NAMESPACE));
  const standIn = new AbortController();
  sandbox.own(() => standIn.abort());
  standInForDeployments(hub.client, standIn.signal);
  const prepare = await contender(sandbox, hub);

  const figures: Figures = {};
  for (const name of ['install', 'upgrade']) {
    const edition = await editionOf(name);
    const run = await prepare(edition);
    await sleep(SETTLE_MS);
    const before = (await auditedRequests(hub)).length;
    const { seconds, cpu } = await profiled(name, run);
    const wait = name === 'install' && (await secondsFor(() => untilEstablished(hub.client, edition)));
    figures[`${name}, seconds`] = seconds;
    if (wait) figures[`${name}, seconds until the CRDs are served`] = seconds + wait;
    Object.assign(figures, cpu);
    figures[`${name}, requests`] = (await auditedRequests(hub)).length - before;
  }
  return figures;
}

const fleetwright: Contender = async (sandbox, hub) => {
  await loadSample(hub.client, CORE, 'v1.0.0', DEFAULT_NAMESPACE);
  const { crashed } = await (await prepareFleetwright(sandbox, hub, { providers: CONFIG }))();
  await Promise.race([untilCount(hub.client, Deployment, 1, () => true), crashed]);
  return ({ name, configMap }) => {
    // The Deployment is written last, and only once the CRDs are established.
    const isWritten = ({ metadata }: KubeObject): boolean => metadata.labels?.[EDITION_LABEL] === name;
    const written = untilCount(hub.client, Deployment, 1, isWritten);
    return Promise.resolve(() =>
      Promise.race([Promise.all([hub.client.serverSideApply(configMap), written]), crashed]),
    );
  };
};

const bareApplies: Contender = async (sandbox, hub) => {
  const client = KubeClient.connect(await hub.endpointFor(MEASURED_USER, ['system:masters']));
  sandbox.own(() => client.close());
  const queue = new PQueue({ concurrency: 32 });
  return ({ objects }) =>
    Promise.resolve(() => queue.addAll(objects.map((object) => () => client.serverSideApply(object))));
};

const kubectlApply: Contender = async (sandbox, hub) => {
  const [kubeconfig, file] = [join(sandbox.directory, 'kubeconfig'), join(sandbox.directory, 'components.yaml')];
  await writeFile(kubeconfig, renderKubeconfig(await hub.endpointFor(MEASURED_USER, ['system:masters'])));
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', join(sandbox.directory, 'kubectl-cache')];
  return async ({ objects }) => {
    await writeFile(file, componentsOf(objects));
    return () => promisify(execFile)('kubectl', [...flags, 'apply', '--server-side', '-f', file]);
  };
};

/** It needs the real release, so FLEETWRIGHT_UPSTREAM must be set. kubectl takes part if it is on the PATH. */
export const providersBenchmark: Benchmark = () => ({
  Fleetwright: (sandbox) => measure(sandbox, fleetwright),
  'Bare parallel applies': (sandbox) => measure(sandbox, bareApplies),
  ...(which.sync('kubectl', { nothrow: true }) && {
    'kubectl apply --server-side': (sandbox) => measure(sandbox, kubectlApply),
  }),
});
