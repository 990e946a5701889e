import { ClusterOperator } from '../../activities/providers/cluster-operator.ts';
import { DEFAULT_NAMESPACE, OWNER_LABEL } from '../../activities/providers/names.ts';
import { packComponents, unpackComponents } from '../../activities/providers/transport.ts';
import { isTrue } from '../../kube/conditions.ts';
import { installCrd } from '../../kube/crd.ts';
import { ConfigMap, CustomResourceDefinition, Deployment, Namespace } from '../../kube/kinds.ts';
import {
  CERT_MANAGER_CRDS,
  Certificate,
  standInForCaInjector,
  ValidatingWebhookConfiguration,
} from '../../sandbox/stand-ins/cert-manager.ts';
import { standInForDeployments } from '../../sandbox/stand-ins/deployments.ts';
import { upstreamManifests } from '../../sandbox/upstream.ts';
import { eventually } from '../support/eventually.js';
import { AVAILABLE, CORE_ID, largestEventBytes, OPENSHIFT_CRDS, setPlatform } from '../support/providers.js';
import { useWorld } from '../support/world.js';

const [GCP_ID, AWS_ID] = ['provider:infrastructure-gcp', 'provider:infrastructure-aws'];
const PATIENCE_MS = 180_000;
const images = Object.fromEntries(
  ['cluster-capi-controllers', 'gcp-cluster-api-controllers', 'aws-cluster-api-controllers'].map((key) => [
    key,
    `registry.example/${key}:1`,
  ]),
);
const config = { providers: { infrastructure: ['aws'], images } };

const world = useWorld({ crds: OPENSHIFT_CRDS, standIns: false }, async () => {
  await world.hub.create(Namespace.named(DEFAULT_NAMESPACE));
  standInForDeployments(world.hub, world.signal);
  standInForCaInjector(world.hub, world.hubCluster.authority.cert, world.signal);
  await setPlatform(world, 'GCP');
  await world.run(config);
});

const real = async (name) => (await upstreamManifests('providers', `${name}.configmap.yaml`))[0];
const runs = (id, version) => world.reach(id, { ...AVAILABLE, facts: { version } }, PATIENCE_MS);
const crdsOf = (id) =>
  world.hub.list(CustomResourceDefinition, { labelSelector: `${OWNER_LABEL}=${id.split(':')[1]}`, metadataOnly: true });
const managerOf = async (name, namespace = DEFAULT_NAMESPACE) =>
  (await world.hub.get(Deployment.named(`${name}-controller-manager`, namespace)))?.spec.template.spec.containers[0];

async function loadEditedAws(version, edit) {
  const original = await real('infrastructure-aws-v2.9.2.zstd');
  const labels = { ...original.metadata.labels, 'provider.cluster.x-k8s.io/version': version };
  const empty = ConfigMap.named('aws', DEFAULT_NAMESPACE, { labels });
  await world.hub.replace(packComponents(empty, edit(unpackComponents(original)), 'aws'));
}

test('the OpenShift builds of core, GCP and AWS install', async () => {
  for (const name of ['infrastructure-aws-v2.9.2.zstd', 'infrastructure-gcp-v1.6.0', 'core-cluster-api-v1.6.4'])
    await world.hub.create(await real(name));

  await runs(CORE_ID, 'v1.6.4');
  await runs(GCP_ID, 'v1.6.0');
  await runs(AWS_ID, 'v2.9.2');

  expect(await crdsOf(GCP_ID)).toHaveLength(7);
  expect(await crdsOf(AWS_ID)).toHaveLength(21);
  expect(await managerOf('capi')).toMatchObject({
    image: images['cluster-capi-controllers'],
    command: ['./bin/cluster-api-controller-manager'],
  });
  expect((await managerOf('capg')).image).toBe(images['gcp-cluster-api-controllers']);
  expect((await managerOf('capa')).args.join()).toContain('BootstrapFormatIgnition=true');
  await eventually(async () =>
    expect(isTrue(await world.hub.get(ClusterOperator.named('cluster-api')), 'CapiInstallerControllerAvailable')).toBe(
      true,
    ),
  );
});

test('core is upgraded to the stock release, loaded from its components file, once cert-manager is there', async () => {
  const { data } = await real('core-cluster-api-v1.11.0.stock');
  const [components, metadata] = [await world.file(data.components), await world.file(data.metadata)];
  const { stdout } = await world.cli('load-provider', components, '--metadata', metadata, '--replace');
  expect(stdout).toContain('Loaded v1.11.0');
  await world.reach(CORE_ID, { cause: 'cert-manager missing', facts: { version: 'v1.6.4' } });

  await Promise.all(CERT_MANAGER_CRDS.map((crd) => installCrd(world.hub, crd)));
  await runs(CORE_ID, 'v1.11.0');

  expect(await crdsOf(CORE_ID)).toHaveLength(12);
  expect(await managerOf('capi', 'capi-system')).toMatchObject({
    image: expect.stringMatching(/^registry\.k8s\.io.*v1\.11\.0$/),
    command: ['/manager'],
  });
  expect(await managerOf('capi')).toBeUndefined();
  expect(await world.hub.get(Certificate.named('capi-serving-cert', 'capi-system'))).toBeDefined();
});

test('an upgrade of AWS survives a killed worker', async () => {
  const titleOf = async () =>
    (await world.hub.get(CustomResourceDefinition.named('awsmachines.infrastructure.cluster.x-k8s.io'))).spec
      .versions[0].schema.openAPIV3Schema.title;
  await loadEditedAws('v2.9.3', (text) => text.replace(/openAPIV3Schema:\n( +)/g, '$&title: next\n$1'));
  await eventually(async () => expect(await titleOf()).toBe('next'));

  await world.service.stop('SIGKILL');
  await world.run({ providers: { ...config.providers, readyTimeout: '5s' } });

  await runs(AWS_ID, 'v2.9.3');
  expect(await crdsOf(AWS_ID)).toHaveLength(21);
});

test('a failed upgrade of AWS is rolled back', async () => {
  await loadEditedAws('v2.9.4', (text) => text.replace('to.be/replaced:v99', 'registry.example/broken:1'));

  await world.reach(AWS_ID, { phase: 'RolledBack', facts: { version: 'v2.9.3' } }, PATIENCE_MS);
  expect((await managerOf('capa')).image).toBe(images['aws-cluster-api-controllers']);
});

test('a restart and ten more passes write nothing, and keep the injected CA bundles', async () => {
  const writes = await world.writesDuring(async () => {
    await world.service.stop();
    await world.run(config);
    for (let pass = 0; pass < 10; pass++) await Promise.all([CORE_ID, GCP_ID, AWS_ID].map((id) => world.pass(id)));
  });

  expect(writes).toEqual([]);
  for (const id of [CORE_ID, GCP_ID, AWS_ID]) expect((await world.status(id)).facts.repairs).toEqual([]);
  const { webhooks } = await world.hub.get(
    ValidatingWebhookConfiguration.named('capa-validating-webhook-configuration'),
  );
  const { spec } = await world.hub.get(CustomResourceDefinition.named('clusters.cluster.x-k8s.io'));
  for (const { clientConfig } of [...webhooks, spec.conversion.webhook]) expect(clientConfig.caBundle).toBeDefined();
});

test('no history event exceeds 16 KB', async () => {
  const bytes = await largestEventBytes(world);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(16_000);
});
