import { X509Certificate } from 'node:crypto';
import {
  ClusterManagementAddOn,
  IngressController,
  MultiClusterHub,
  Route,
  Service,
} from '../../../activities/observability/kinds.ts';
import { minimalCrd } from '../../../kube/crd.ts';
import {
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Namespace,
  Secret,
  secretText,
  ServiceAccount,
} from '../../../kube/kinds.ts';
import { grant } from '../../../kube/rbac.ts';
import { parseYaml } from '../../../kube/yaml.ts';
import { newAuthority } from '../../../sandbox/pki.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import {
  keyPairSecret,
  OBSERVABILITY_CRDS,
  supplyObservabilityInputs,
} from '../../../sandbox/stand-ins/observability.ts';
import { eventually } from '../../support/eventually.js';
import {
  addOnOf,
  AGENT,
  bindingsOf,
  envOf,
  footprintOf,
  GLOBAL,
  helpersFor,
  HUB,
  HUB_AGENT,
  idOf,
  OPENSHIFT,
  OWNER,
  podOf,
  resourceOf,
  SETTINGS,
  workOf,
} from '../../support/observability.js';
import { useWorld } from '../../support/world.js';

const OPERATOR_NAMESPACE = 'open-cluster-management';
const INGRESS = IngressController.named('default', 'openshift-ingress-operator');
const INSTALLATION = MultiClusterHub.named('hub', OPERATOR_NAMESPACE);
const DEPLOYMENT = Deployment.named(AGENT, HUB);
const CLIENT_CA = Secret.named('observability-client-ca-certs', HUB);
const CERTIFICATE = Secret.named(
  'observability-controller-open-cluster-management.io-observability-signer-client-cert',
  HUB,
);
const CONFIG = {
  observability: { clusterSelector: { matchExpressions: [{ key: 'stage', operator: 'DoesNotExist' }] } },
  clusterSelector: { matchExpressions: [{ key: 'elsewhere', operator: 'DoesNotExist' }] },
};

const crds = [...OBSERVABILITY_CRDS, ...[IngressController, Route, MultiClusterHub].map((kind) => minimalCrd(kind))];
const world = useWorld({ crds, hub: { controllers: false }, standIns: false }, async ({ hub }) => {
  await supplyObservabilityInputs(hub);
  for (const name of [OPERATOR_NAMESPACE, 'openshift-ingress', 'openshift-ingress-operator', 'openshift-monitoring'])
    await hub.create(Namespace.named(name));
  for (const reference of [INGRESS, INSTALLATION]) await hub.create({ ...reference, spec: {} });
  await addCertificate('router-certs-default', 'openshift-ingress');
  await remove(Service.named('observability-observatorium-api', HUB));
  await hub.create(ConfigMap.named('images-list', HUB));
  standInForDeployments(hub, world.signal);
  await world.run(CONFIG);
});
const {
  addCluster,
  delivered,
  enableMetrics,
  existing,
  label,
  manifestsOf,
  ownedObjects,
  place,
  remove,
  useConfig,
  writeAs,
} = helpersFor(world);

const addCertificate = (name, namespace) =>
  world.hub.create(keyPairSecret(name, { cert: `from ${name}`, key: 'key' }, namespace));
const setStatus = (reference, status) => world.hub.patch(reference, { status }, { subresource: 'status' });
const agentManifests = async () => [await world.hub.get(DEPLOYMENT)];
const imageIn = (manifests) => podOf(manifests).containers[0].image;
const certificate = async () => new X509Certificate(secretText(await world.hub.get(CERTIFICATE), 'tls.crt'));
const hubInfoBecomes = (expected) =>
  eventually(async () =>
    expect(
      parseYaml(secretText(await world.hub.get(Secret.named('hub-info-secret', HUB)), 'hub-info.yaml'), 'hub-info'),
    ).toMatchObject(expected),
  );

function addRelease(version) {
  const labels = { 'ocm-configmap-type': 'image-manifest', 'ocm-release-version': version };
  return world.hub.create({
    ...ConfigMap.named(`images-${version}`, OPERATOR_NAMESPACE, { labels }),
    data: { endpoint_monitoring_operator: `registry.example/agent:${version}` },
  });
}

function deploymentNamed(name, namespace) {
  const labels = { name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'main' }] } };
  return { ...Deployment.named(name, namespace), spec: { selector: { matchLabels: labels }, template } };
}

describe('an OpenShift hub', () => {
  test('one status names everything that is missing, and no empty address is shipped', async () => {
    await world.reach(GLOBAL, {
      phase: 'Waiting',
      cause: 'Hub address unknown',
      facts: {
        otherProblems: [expect.stringMatching(/^Image manifest missing/), expect.stringMatching(/^Thanos missing/)],
      },
    });

    await setStatus(INGRESS, { domain: 'apps.example' });
    await addRelease('2.10.0');
    await setStatus(INSTALLATION, { currentVersion: '2.10.0', desiredVersion: '2.10.0' });

    await world.reach(GLOBAL, { phase: 'Published', cause: 'Thanos missing' });
    expect(
      (await world.hub.get(ClusterManagementAddOn.named('observability-controller'))).metadata.annotations,
    ).toMatchObject({
      'console.open-cluster-management.io/launch-link': `https://grafana-${HUB}.apps.example/d/2b679d600f3b9e7676a7c5ac3643d448/acm-clusters-overview`,
    });
  });

  test("someone else's object of the same name stops the hub's install until it is gone", async () => {
    await world.reach(HUB_AGENT, {
      cause: 'Object belongs to someone else',
      blockedBy: `ConfigMap ${HUB}/images-list`,
    });

    await remove(ConfigMap.named('images-list', HUB));

    await world.reach(HUB_AGENT, { health: 'Ready' });
  });

  test('its agent is applied directly, with no work, no kubeconfig and the hub as local-cluster', async () => {
    await world.hub.patch(SETTINGS, {
      metadata: { annotations: { 'test-env': 'kind-test' } },
      spec: { nodeSelector: { pool: 'hub' } },
    });

    await eventually(async () => expect(podOf(await agentManifests()).nodeSelector).toEqual({ pool: 'hub' }));
    const manifests = await agentManifests();
    expect(envOf(manifests)).toMatchObject({
      HUB_NAMESPACE: HUB,
      HUB_KUBECONFIG: undefined,
      HUB_ENDPOINT_OPERATOR: 'true',
      INSTALL_PROM: 'true',
    });
    expect(podOf(manifests).volumes).toBeUndefined();
    expect(await existing([workOf(HUB), resourceOf(HUB), addOnOf(HUB)])).toEqual([
      `ManagedClusterAddOn ${HUB}/observability-controller`,
    ]);
    expect((await world.hub.get(bindingsOf(HUB)[0])).subjects[0].name).toContain(':cluster:local-cluster:');
  });

  test('addresses follow the Routes and the settings, and the CA follows the ingress and the pair of own Secrets', async () => {
    await hubInfoBecomes({
      'alertmanager-endpoint': `alertmanager-${HUB}.apps.example`,
      'alertmanager-router-ca': 'from router-certs-default',
    });

    await world.hub.create({
      ...Route.named('observatorium-api', HUB),
      spec: { host: 'metrics.example', to: { kind: 'Service', name: 'api' } },
    });
    await addCertificate('alertmanager-byo-ca');
    await addCertificate('wildcard', 'openshift-ingress');
    await world.hub.patch(INGRESS, { spec: { defaultCertificate: { name: 'wildcard' } } });
    await hubInfoBecomes({
      'observatorium-api-endpoint': 'https://metrics.example/api/metrics/v1/default/api/v1/receive',
      'alertmanager-router-ca': 'from wildcard',
    });

    await addCertificate('alertmanager-byo-cert');
    await world.annotate(SETTINGS, { 'mco-disable-alerting': 'true' });
    await hubInfoBecomes({ 'alertmanager-endpoint': '', 'alertmanager-router-ca': 'from alertmanager-byo-ca' });
    await world.reach(GLOBAL, { health: 'Ready' });
  });

  test('images move to a new release only once the hub has reached it', async () => {
    await addRelease('2.11.0');
    await setStatus(INSTALLATION, { desiredVersion: '2.11.0' });
    expect(await world.pass(GLOBAL)).toMatchObject({ health: 'Ready' });
    await world.pass(HUB_AGENT);
    expect(imageIn(await agentManifests())).toBe('registry.example/agent:2.10.0');

    await setStatus(INSTALLATION, { currentVersion: '2.11.0' });

    await eventually(async () => expect(imageIn(await agentManifests())).toBe('registry.example/agent:2.11.0'));
  });

  test('the client certificate is kept while the CA is missing, and issued again by a new one', async () => {
    const { serialNumber } = await certificate();
    await remove(CLIENT_CA);
    await world.reach(HUB_AGENT, { cause: 'Client CA missing' });
    expect((await certificate()).serialNumber).toBe(serialNumber);

    const authority = await newAuthority('next-client-ca');
    await world.hub.create(keyPairSecret(CLIENT_CA.metadata.name, authority));

    await eventually(async () =>
      expect((await certificate()).verify(new X509Certificate(authority.cert).publicKey)).toBe(true),
    );
  });

  test('the client certificate is renewed although the agent cannot be updated', async () => {
    await useConfig(HUB, 'absent', HUB);
    await world.reach(HUB_AGENT, { cause: 'AddOnDeploymentConfig missing' });

    const authority = await newAuthority('third-client-ca');
    await world.hub.replace(keyPairSecret(CLIENT_CA.metadata.name, authority));

    await eventually(async () =>
      expect((await certificate()).verify(new X509Certificate(authority.cert).publicKey)).toBe(true),
    );
    await world.reach(HUB_AGENT, { cause: 'AddOnDeploymentConfig missing' });
    await world.hub.patch(addOnOf(HUB), { spec: { configs: null } });
    await world.reach(HUB_AGENT, { health: 'Ready' });
  });

  test("drift is repaired, OpenShift's own pull secret stays, and further passes write nothing", async () => {
    const account = ServiceAccount.named(`${AGENT}-sa`, HUB);
    const imagePullSecrets = [...(await world.hub.get(account)).imagePullSecrets, { name: `${AGENT}-sa-dockercfg-x1` }];
    await writeAs('openshift-controller-manager', account, { imagePullSecrets });
    await writeAs('kubectl-patch', DEPLOYMENT, { spec: { template: { spec: { nodeSelector: { pool: 'other' } } } } });
    await remove(Secret.named('hub-info-secret', HUB));

    await hubInfoBecomes({ 'cluster-name': '' });
    await eventually(async () => expect(podOf(await agentManifests()).nodeSelector).toEqual({ pool: 'hub' }));
    expect(await world.writesDuring(() => world.pass(HUB_AGENT))).toEqual([]);
    expect((await world.hub.get(account)).imagePullSecrets).toEqual(imagePullSecrets);
  });

  test("a detach of the hub removes its agent's objects and monitoring settings, and spares the inputs", async () => {
    const monitoring = ConfigMap.named('cluster-monitoring-config', 'openshift-monitoring');
    const config = 'prometheusK8s:\n  retention: 1d\n  externalLabels:\n    managed_cluster: abc\n';
    await writeAs('endpoint-monitoring-operator', { ...monitoring, data: { 'config.yaml': config } });
    const collectors = [
      deploymentNamed('metrics-collector-deployment', HUB),
      { ...ClusterRoleBinding.named('metrics-collector-view'), ...grant('view') },
    ];
    for (const object of collectors) await world.hub.create(object);

    await world.signalWorkflow(HUB_AGENT, 'detach');

    await world.reach(HUB_AGENT, { phase: 'Detached' });
    expect(await existing([DEPLOYMENT, CERTIFICATE, ...collectors, ...footprintOf(HUB)])).toEqual([]);
    expect((await world.hub.get(monitoring)).data).toEqual({ 'config.yaml': 'prometheusK8s:\n  retention: 1d\n' });
    expect(await existing([CLIENT_CA, Secret.named('multiclusterhub-operator-pull-secret', HUB)])).toHaveLength(2);
    expect(await world.cli('resume', HUB_AGENT)).toMatchObject({ code: 0 });
    await world.reach(HUB_AGENT, { health: 'Ready' });
  });

  test('a certificate that a user supplies after the install is neither replaced nor removed', async () => {
    const supplied = keyPairSecret(CERTIFICATE.metadata.name, { cert: 'mine', key: 'mine' });
    await world.hub.replace(supplied);
    await world.reach(HUB_AGENT, { cause: 'Object belongs to someone else' });

    await world.signalWorkflow(HUB_AGENT, 'detach');

    await world.reach(HUB_AGENT, { phase: 'Detached' });
    expect((await world.hub.get(CERTIFICATE)).data).toEqual(supplied.data);
  });

  test("the Go operator's agent is adopted without its extra settings, and a later scale-down is repaired", async () => {
    const [binding] = bindingsOf(HUB);
    await writeAs('go-operator', {
      ...binding,
      metadata: { ...binding.metadata, labels: OWNER },
      ...grant('endpoint-observability-mco-role'),
    });
    const theirs = deploymentNamed(AGENT, HUB);
    theirs.spec.template.spec.containers = [
      { name: AGENT, image: 'old', env: [{ name: 'HTTP_PROXY', value: 'leaked' }] },
    ];
    const { metadata } = await writeAs('go-operator', theirs);

    expect(await world.cli('resume', HUB_AGENT)).toMatchObject({ code: 0 });

    await world.reach(HUB_AGENT, { health: 'Ready' });
    expect((await world.hub.get(DEPLOYMENT)).metadata.uid).toBe(metadata.uid);
    expect(envOf(await agentManifests())).not.toHaveProperty('HTTP_PROXY');
    expect((await world.hub.get(CERTIFICATE)).metadata.labels).toMatchObject(OWNER);
    await world.hub.request({
      method: 'PATCH',
      path: await world.hub.pathOf(DEPLOYMENT, 'scale'),
      action: 'scale',
      query: { fieldManager: 'kubectl' },
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { spec: { replicas: 0 } },
    });
    await eventually(async () => expect((await world.hub.get(DEPLOYMENT)).spec.replicas).toBe(1));
  });
});

describe('beside the Go operator', () => {
  const operator = deploymentNamed('multicluster-observability-operator', OPERATOR_NAMESPACE);
  const theirs = { workload: { manifests: [ConfigMap.named('theirs', 'default')] } };
  const CONTESTED = { health: 'Stuck', cause: 'Another writer is active' };
  const overwrite = () => writeAs('mco-operator', workOf('first'), { spec: theirs });

  async function installAsOperator(name) {
    for (const [{ metadata, ...type }, spec] of [
      [resourceOf(name), {}],
      [addOnOf(name), {}],
      [workOf(name), theirs],
    ])
      await writeAs('mco-operator', { ...type, metadata: { ...metadata, labels: OWNER }, spec });
  }

  test('nothing is written for a cluster while the operator runs; once it stops, its objects are adopted', async () => {
    await world.hub.create(operator);
    for (const name of ['first', 'later']) {
      await addCluster(name, { ...OPENSHIFT, stage: 'operator' });
      await installAsOperator(name);
    }
    const uids = () =>
      Promise.all(
        footprintOf('first')
          .slice(0, 3)
          .map(async (reference) => (await world.hub.get(reference)).metadata.uid),
      );
    const before = await uids();

    const writes = await world.writesDuring(async () => {
      await label('first', { stage: null });
      await world.reach(idOf('first'), { ...CONTESTED, message: expect.stringContaining('is running') });
    });

    expect(writes).toEqual([]);
    await world.hub.patch(operator, { spec: { replicas: 0 } });
    await world.reach(idOf('first'), { phase: 'Placed' });
    expect(await manifestsOf('first')).toHaveLength(14);
    expect(await uids()).toEqual(before);
  });

  test('the add-on is not taken off a detaching cluster while the operator would put it back', async () => {
    await world.hub.patch(operator, { spec: { replicas: 1 } });
    await addCluster('leaving', { ...OPENSHIFT, elsewhere: 'true' }, { 'fleetwright.io/detach': 'true' });
    await installAsOperator('leaving');

    await label('leaving', { elsewhere: null });

    await world.reach(idOf('leaving'), CONTESTED);
    expect(await existing(footprintOf('leaving'))).toHaveLength(3);
    await world.hub.patch(operator, { spec: { replicas: 0 } });
    await eventually(async () => expect(await existing(footprintOf('leaving'))).toEqual([]));
  });

  test('a writer that comes back is left alone until the command in the status is run', async () => {
    await overwrite();

    await world.reach(idOf('first'), {
      ...CONTESTED,
      nextAction: expect.stringContaining('fleetwright.io/taken-from-'),
    });
    expect(await manifestsOf('first')).toHaveLength(1);
    await world.annotate(addOnOf('first'), { 'fleetwright.io/taken-from': null });
    await delivered('first', (manifests) => expect(manifests).toHaveLength(14));
  });

  test("the hub's Deployment is not fought over either", async () => {
    const replicasAfter = async (expected) => {
      await writeAs('mco-operator', DEPLOYMENT, { spec: { replicas: 3 } });
      await world.pass(HUB_AGENT);
      await world.reach(HUB_AGENT, expected);
      return (await world.hub.get(DEPLOYMENT)).spec.replicas;
    };

    expect(await replicasAfter({ health: 'Ready' })).toBe(1);
    expect(await replicasAfter(CONTESTED)).toBe(3);
  });

  test('a work that is deleted again and again is left deleted', async () => {
    await place('unloved');

    for (let deletions = 0; deletions < 4; deletions++) await eventually(() => remove(workOf('unloved')));

    await world.reach(idOf('unloved'), { ...CONTESTED, message: 'The work is deleted each time that it is created.' });
  });

  test('sweeps and delete-all stop at clusterSelector, and the roles stay for the clusters beyond it', async () => {
    await world.hub.create(Namespace.named('unknown'));
    await installAsOperator('unknown');

    await enableMetrics(false);

    for (const key of ['first', 'unloved', '_hub']) await world.reach(idOf(key), { phase: 'Disabled' });
    await world.reach(GLOBAL, { phase: 'Removing' });
    expect((await ownedObjects()).filter((name) => !/ (later|unknown)\//.test(name))).toEqual([
      'ClusterRole endpoint-observability-mco-role',
      'ClusterRole endpoint-observability-res-role',
    ]);
    expect(await existing(['later', 'unknown'].flatMap(footprintOf))).toHaveLength(6);
    expect(await manifestsOf('later')).toHaveLength(1);
  });
});
