import { ClusterManagementAddOn } from '../../../activities/observability/kinds.ts';
import { INPUTS_RECORD } from '../../../activities/observability/names.ts';
import { ManagedCluster } from '../../../activities/shared/ocm.ts';
import { renderPullSecret } from '../../../activities/shared/pull-secret.ts';
import { StateStore } from '../../../activities/shared/state-store.ts';
import { conditionOf, setConditions } from '../../../kube/conditions.ts';
import { editMetadata } from '../../../kube/edit.ts';
import {
  CertificateSigningRequest,
  ClusterRole,
  ConfigMap,
  Namespace,
  Secret,
  secretText,
} from '../../../kube/kinds.ts';
import { timestamp, toBase64 } from '../../../kube/objects.ts';
import { parseYaml } from '../../../kube/yaml.ts';
import { newAuthority, newCertificateRequest } from '../../../sandbox/pki.ts';
import {
  keyPairSecret,
  OBSERVABILITY_CRDS,
  supplyObservabilityInputs,
} from '../../../sandbox/stand-ins/observability.ts';
import { eventually } from '../../support/eventually.js';
import {
  addOnOf,
  bindingsOf,
  CONFIG_TYPE,
  envOf,
  find,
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
  SPOKE,
  workOf,
} from '../../support/observability.js';
import { useWorld } from '../../support/world.js';

const CONFIG = { observability: { agentTimeout: '1h' } };
const FLEET = { modern: OPENSHIFT, legacy: { vendor: 'OpenShift', openshiftVersion: '3' }, plain: { vendor: 'Other' } };
const NAMES = Object.keys(FLEET);
const SERVER_CA = 'observability-server-ca-certs';
const ALLOWLIST = 'observability-metrics-allowlist';
const CUSTOM = ConfigMap.named('observability-metrics-custom-allowlist', HUB);
const DEFINITION = ClusterManagementAddOn.named('observability-controller');
const REGISTRIES = 'open-cluster-management.io/image-registries';

const world = useWorld({ crds: OBSERVABILITY_CRDS, hub: { controllers: false }, standIns: false }, async () => {
  await supplyObservabilityInputs(world.hub);
  await remove(Secret.named(SERVER_CA, HUB));
  for (const [name, labels] of Object.entries(FLEET)) await addCluster(name, labels);
  await world.run(CONFIG);
});
const {
  addCluster,
  addConfig,
  delivered,
  existing,
  holdFinalizer,
  label,
  manifestsOf,
  place,
  remove,
  useConfig,
  wokenBy,
  writeAs,
} = helpersFor(world);

const caIn = (manifests) => secretText(find(manifests, 'Secret', 'observability-managed-cluster-certs'), 'ca.crt');
const tokenIn = (manifests) => secretText(find(manifests, 'Secret', 'observability-alertmanager-accessor'), 'token');
const namesIn = (manifests, key = 'metrics_list.yaml') =>
  parseYaml(find(manifests, 'ConfigMap', ALLOWLIST).data[key], key).names;
const toleration = (key) => ({ key, operator: 'Exists' });

async function rotateCa() {
  const authority = await newAuthority('next-ca');
  await world.hub.serverSideApply(keyPairSecret(SERVER_CA, authority));
  for (const name of NAMES) await delivered(name, (manifests) => expect(caIn(manifests)).toBe(authority.cert));
}

describe('first placement', () => {
  test('a missing CA is named once, clusters wait without failing, and all are served when it arrives', async () => {
    await world.reach(GLOBAL, { health: 'Stuck', cause: 'Server CA missing', blockedBy: `Secret ${HUB}/${SERVER_CA}` });
    for (const name of NAMES)
      await world.reach(idOf(name), { health: 'Progressing', step: 'Waiting for the fleet-wide inputs' });
    expect(await existing(NAMES.flatMap(footprintOf))).toEqual([]);

    await rotateCa();

    await world.reach(GLOBAL, { health: 'Ready' });
  });

  test('the work holds fourteen objects, the ObservabilityAddon first', async () => {
    const work = await world.hub.get(workOf('modern'));
    const { manifests } = work.spec.workload;

    expect(work.metadata).toMatchObject({
      labels: OWNER,
      annotations: { 'open-cluster-management/postpone-delete': '' },
    });
    expect(manifests).toHaveLength(14);
    expect(manifests[0]).toMatchObject({
      kind: 'ObservabilityAddon',
      metadata: { namespace: SPOKE },
      spec: { interval: 60 },
    });
    expect(envOf(manifests)).toMatchObject({ HUB_NAMESPACE: 'modern', INSTALL_PROM: 'false' });
    expect(
      parseYaml(secretText(find(manifests, 'Secret', 'hub-info-secret'), 'hub-info.yaml'), 'hub-info'),
    ).toMatchObject({
      'cluster-name': '',
      'observatorium-api-endpoint': `https://observability-observatorium-api.${HUB}.svc.cluster.local:8080/api/metrics/v1/default/api/v1/receive`,
      'alertmanager-endpoint': `alertmanager.${HUB}.svc.cluster.local:9095`,
    });
  });

  test('each flavour gets its own CRD, allowlist and Prometheus setting', async () => {
    const legacy = await manifestsOf('legacy');

    expect(find(legacy, 'CustomResourceDefinition').apiVersion).toBe('apiextensions.k8s.io/v1beta1');
    expect(Object.keys(find(legacy, 'ConfigMap', ALLOWLIST).data)).toEqual(['ocp311_metrics_list.yaml']);
    expect(envOf(legacy).INSTALL_PROM).toBe('false');
    expect(envOf(await manifestsOf('plain')).INSTALL_PROM).toBe('true');
  });

  test("the add-on is registered, and its agent can reach its own cluster's objects and no other's", async () => {
    await world.reach(idOf('modern'), { phase: 'Placed' });
    const group = 'system:open-cluster-management:cluster:modern:addon:observability-controller';
    const agent = world.connect(await world.hubCluster.endpointFor('agent', [group]));

    expect(await agent.get(SETTINGS)).toBeDefined();
    expect(await agent.get(resourceOf('modern'))).toMatchObject({ metadata: { labels: OWNER } });
    await expect(agent.get(resourceOf('plain'))).rejects.toMatchObject({ status: 403 });
    expect(await agent.get(addOnOf('modern'))).toMatchObject({
      spec: { installNamespace: SPOKE },
      status: {
        addOnMeta: { displayName: 'Observability Controller' },
        addOnConfiguration: { crName: 'observability-addon' },
        conditions: [{ type: 'Progressing', status: 'True', reason: 'ManifestWorkCreated' }],
      },
    });
    expect((await world.hub.get(DEFINITION)).spec).toMatchObject({
      installStrategy: { type: 'Manual' },
      supportedConfigs: [CONFIG_TYPE],
    });
  });

  test('a cluster waits for its namespace and its labels, and losing the labels uninstalls nothing', async () => {
    await world.hub.create({
      ...ManagedCluster.named('late', undefined, { labels: { vendor: 'OpenShift' } }),
      spec: { hubAcceptsClient: true },
    });
    await world.reach(idOf('late'), { cause: 'Vendor unknown' });
    await label('late', OPENSHIFT);
    await world.reach(idOf('late'), { cause: 'Cluster namespace missing' });
    await world.hub.create(Namespace.named('late'));
    await world.reach(idOf('late'), { phase: 'Placed' });

    await label('late', { vendor: 'auto-detect' });

    await world.reach(idOf('late'), { cause: 'Vendor unknown' });
    expect(await existing(footprintOf('late'))).toHaveLength(5);
  });

  test('disabling automatic installation prevents a first install, and an existing one is still maintained', async () => {
    const manual = { 'addon.open-cluster-management.io/disable-automatic-installation': 'True' };
    await addCluster('manual', OPENSHIFT, manual);
    await world.annotate(ManagedCluster.named('plain'), manual);

    await world.reach(idOf('manual'), { phase: 'Disabled' });
    await rotateCa();
    expect(await existing(footprintOf('manual'))).toEqual([]);
    await world.annotate(ManagedCluster.named('plain'), { [Object.keys(manual)[0]]: null });
  });
});

describe('fleet-wide inputs', () => {
  test('a malformed custom allowlist is reported once, wakes no cluster, and holds up no other input', async () => {
    await world.hub.create({ ...CUSTOM, data: { 'metrics_list.yaml': 'names: [mine, -node_load1]' } });
    await delivered('modern', (manifests) => expect(namesIn(manifests)).toEqual(['up', 'kube_pod_info', 'mine']));
    await delivered('legacy', (manifests) => expect(namesIn(manifests, 'ocp311_metrics_list.yaml')).toContain('mine'));
    await world.pass(idOf('plain'));

    const woken = await wokenBy(NAMES, async () => {
      await world.hub.patch(CUSTOM, { data: { 'metrics_list.yaml': 'names: [mine' } });
      await world.reach(GLOBAL, {
        health: 'Stuck',
        cause: 'Invalid allowlist',
        message: expect.stringContaining('line 1'),
      });
    });

    expect(woken).toEqual([]);
    await rotateCa();
    await place('newcomer');
    for (const name of ['modern', 'newcomer']) expect(namesIn(await manifestsOf(name))).toContain('mine');
    await remove(CUSTOM);
    await delivered('modern', (manifests) => expect(namesIn(manifests)).toEqual(['up', 'node_load1', 'kube_pod_info']));
  });

  test('the Alertmanager token works, and a timer renews it', async () => {
    const token = tokenIn(await manifestsOf('modern'));
    const review = await world.hub.create({
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'TokenReview',
      metadata: {},
      spec: { token },
    });
    expect(review.status.user.username).toBe(`system:serviceaccount:${HUB}:observability-alertmanager-accessor`);

    await new StateStore(world.hub, 'fleetwright').update(INPUTS_RECORD, (inputs) => ({
      ...inputs,
      alertmanagerAccess: { ...inputs.alertmanagerAccess, issuedAt: Date.now(), expiresAt: Date.now() + 2000 },
    }));
    await world.signalWorkflow(GLOBAL, 'wake');

    for (const name of NAMES) await delivered(name, (manifests) => expect(tokenIn(manifests)).not.toBe(token));
  });

  test('mco-pause holds every write, cleanup included, and lifting it applies the latest state', async () => {
    await world.annotate(SETTINGS, { 'mco-pause': 'TRUE' });
    for (const id of [GLOBAL, HUB_AGENT, ...NAMES.map(idOf)]) await world.reach(id, { health: 'Paused' });

    const writes = await world.writesDuring(async () => {
      await world.hub.patch(SETTINGS, { spec: { observabilityAddonSpec: { interval: 90 } } });
      await label('newcomer', { observability: 'disabled' });
      for (const id of [GLOBAL, idOf('newcomer')]) await world.pass(id);
    });

    expect(writes).toEqual([]);
    await world.annotate(SETTINGS, { 'mco-pause': null });
    await delivered('modern', ([resource]) => expect(resource.spec.interval).toBe(90));
    await eventually(async () => expect(await existing(footprintOf('newcomer'))).toEqual([]));
  });

  test('pausing one cluster holds only it, and pausing the global workflow holds the inputs', async () => {
    await world.signalWorkflow(idOf('legacy'), 'pause');
    await world.signalWorkflow(GLOBAL, 'pause', { reason: 'reviewing' });
    await world.reach(idOf('legacy'), { health: 'Paused' });
    await world.reach(GLOBAL, { health: 'Paused', message: 'reviewing' });
    await world.hub.patch(SETTINGS, { spec: { observabilityAddonSpec: { interval: 120 } } });
    for (const id of [GLOBAL, idOf('modern')]) await world.pass(id);
    expect((await manifestsOf('modern'))[0].spec.interval).toBe(90);

    await world.signalWorkflow(GLOBAL, 'resume');
    await delivered('modern', ([resource]) => expect(resource.spec.interval).toBe(120));
    await world.pass(idOf('legacy'));
    expect((await manifestsOf('legacy'))[0].spec.interval).toBe(90);

    await world.signalWorkflow(idOf('legacy'), 'resume');
    await delivered('legacy', ([resource]) => expect(resource.spec.interval).toBe(120));
  });
});

describe("one cluster's settings", () => {
  test('a missing config fails only its user, which keeps its work', async () => {
    await useConfig('modern', 'own', 'modern');
    await world.reach(idOf('modern'), { health: 'Stuck', cause: 'AddOnDeploymentConfig missing' });
    expect(await manifestsOf('modern')).toHaveLength(14);

    const proxyConfig = { httpsProxy: 'https://me:proxy-password@proxy.example', caBundle: toBase64('proxy CA') };
    await addConfig('own', 'modern', { proxyConfig, nodePlacement: { tolerations: [toleration('modern')] } });

    await delivered('modern', (manifests) => expect(envOf(manifests).HTTPS_PROXY).toBe(proxyConfig.httpsProxy));
  });

  test('the default config wakes only the clusters without their own, and the two never merge', async () => {
    await addConfig('fleet', HUB, {
      nodePlacement: { nodeSelector: { pool: 'infra' }, tolerations: [toleration('fleet')] },
    });

    const woken = await wokenBy(NAMES, async () => {
      await world.hub.patch(DEFINITION, {
        spec: { supportedConfigs: [{ ...CONFIG_TYPE, defaultConfig: { name: 'fleet', namespace: HUB } }] },
      });
      for (const name of ['legacy', 'plain'])
        await delivered(name, (manifests) => expect(podOf(manifests).nodeSelector).toEqual({ pool: 'infra' }));
    });

    expect(woken).toEqual(['legacy', 'plain']);
    expect(podOf(await manifestsOf('modern')).nodeSelector).toEqual({});
  });

  test("a cluster cannot refer to another cluster's config or pull secret", async () => {
    await world.hub.create(renderPullSecret('mirror.login', 'modern', toBase64('{"auths":{"first":{}}}')));
    await useConfig('legacy', 'own', 'modern');
    await world.annotate(ManagedCluster.named('plain'), { [REGISTRIES]: '{"pullSecret":"modern.mirror.login"}' });

    for (const name of ['legacy', 'plain']) await world.reach(idOf(name), { cause: 'Reference not shared' });

    await addConfig('own', 'legacy', { nodePlacement: { tolerations: [toleration('legacy')] } });
    await useConfig('legacy', 'own', 'legacy');
    await world.annotate(ManagedCluster.named('plain'), { [REGISTRIES]: null });
    for (const name of ['legacy', 'plain']) await world.reach(idOf(name), { phase: 'Placed' });
  });

  test('a config or pull secret elsewhere on the hub reaches only the clusters that it is shared with', async () => {
    const login = await world.hub.create(renderPullSecret('login', 'default', toBase64('{"auths":{"shared":{}}}')));
    const config = await addConfig('shared', HUB, { proxyConfig: { httpProxy: 'http://shared.example' } });
    const share = (object, names) => world.annotate(object, { 'fleetwright.io/shared-with': names });
    await place('guest');
    const before = await manifestsOf('guest');

    await world.annotate(ManagedCluster.named('guest'), { [REGISTRIES]: '{"pullSecret":"default.login"}' });
    await world.reach(idOf('guest'), { cause: 'Reference not shared', blockedBy: 'Secret default/login' });
    await share(config, 'modern,guest-2');
    await useConfig('guest', 'shared', HUB);
    await world.reach(idOf('guest'), {
      cause: 'Reference not shared',
      blockedBy: `AddOnDeploymentConfig ${HUB}/shared`,
    });
    expect(await manifestsOf('guest')).toEqual(before);

    await share(config, 'modern, guest');
    await world.reach(idOf('guest'), { blockedBy: 'Secret default/login' });
    await share(login, '*');
    await delivered('guest', (manifests) => {
      expect(envOf(manifests).HTTP_PROXY).toBe('http://shared.example');
      expect(find(manifests, 'Secret', 'multiclusterhub-operator-pull-secret').data).toEqual(login.data);
    });
  });

  test("mirrors rewrite one cluster's images, and rotating their pull secret wakes only that cluster", async () => {
    const registries = [{ source: 'quay.io/stolostron/', mirror: 'mirror.example/acm' }];
    const loginIn = (manifests) =>
      secretText(find(manifests, 'Secret', 'multiclusterhub-operator-pull-secret'), '.dockerconfigjson');
    await world.annotate(ManagedCluster.named('modern'), {
      [REGISTRIES]: JSON.stringify({ pullSecret: 'modern.mirror.login', registries }),
    });
    await delivered('modern', (manifests) => expect(loginIn(manifests)).toContain('first'));

    const woken = await wokenBy([...NAMES, '_global', '_hub'], async () => {
      await world.hub.replace(renderPullSecret('mirror.login', 'modern', toBase64('{"auths":{"second":{}}}')));
      await delivered('modern', (manifests) => expect(loginIn(manifests)).toContain('second'));
    });

    expect(woken).toEqual(['modern']);
    const manifests = await manifestsOf('modern');
    const images = [
      podOf(manifests).containers[0].image,
      ...Object.values(find(manifests, 'ConfigMap', 'images-list').data),
    ];
    expect(images.filter((image) => image.startsWith('mirror.example/acm/'))).toHaveLength(8);
    for (const name of ['legacy', 'plain'])
      expect(JSON.stringify(await manifestsOf(name))).not.toMatch(/mirror\.example|proxy-password/);
  });

  test('each cluster keeps its own tolerations, and a thousand status-only events cause no write and no history', async () => {
    const writes = await world.writesDuring(async () => {
      for (const name of ['plain', 'modern', 'legacy', 'modern', 'plain']) await world.pass(idOf(name));
      const touch = async (reference) => {
        for (let beat = 0; beat < 112; beat++) {
          const conditions = [
            { type: 'Heartbeat', status: 'True', reason: 'Beat', message: `${beat}`, lastTransitionTime: timestamp() },
          ];
          await world.hub.patch(reference, { status: { conditions } }, { subresource: 'status' });
        }
      };
      const references = NAMES.flatMap((name) => [ManagedCluster.named(name), workOf(name), resourceOf(name)]);
      expect(await wokenBy(NAMES, () => Promise.all(references.map(touch)))).toEqual([]);
    });

    expect(writes).toEqual([]);
    for (const [name, key] of [
      ['modern', 'modern'],
      ['legacy', 'legacy'],
      ['plain', 'fleet'],
    ])
      expect(podOf(await manifestsOf(name)).tolerations).toEqual([toleration(key)]);
  });
});

describe('status', () => {
  const report = (...conditions) =>
    world.hub.patch(
      resourceOf('plain'),
      {
        status: {
          conditions: conditions.map(([type, message = '']) => ({
            type,
            status: 'True',
            reason: type,
            message,
            lastTransitionTime: timestamp(),
          })),
        },
      },
      { subresource: 'status' },
    );

  test('says that nothing signs the CSRs while the agent is silent', async () => {
    await world.reach(idOf('plain'), { cause: 'Work not picked up' });
    await setConditions(world.hub, workOf('plain'), {
      type: 'Applied',
      status: 'True',
      reason: 'Applied',
      message: '',
    });
    await world.reach(idOf('plain'), {
      cause: 'Add-on CSRs not signed',
      blockedBy: 'ManagedClusterAddOn plain/observability-controller',
    });

    const signerName = 'open-cluster-management.io/observability-signer';
    const labels = {
      'open-cluster-management.io/addon-name': 'observability-controller',
      'open-cluster-management.io/cluster-name': 'plain',
    };
    await world.hub.patch(addOnOf('plain'), { status: { registrations: [{ signerName }] } }, { subresource: 'status' });
    await world.hub.create({
      ...CertificateSigningRequest.named('addon-plain', undefined, { labels }),
      spec: {
        signerName,
        usages: ['client auth'],
        request: toBase64((await newCertificateRequest({ commonName: 'agent' })).request),
      },
    });

    await world.reach(idOf('plain'), {
      cause: 'Add-on CSRs not signed',
      blockedBy: 'CertificateSigningRequest addon-plain',
    });
  });

  test("the agent's conditions reach the add-on beside other writers', and a recovery clears Degraded", async () => {
    await setConditions(world.hub, addOnOf('plain'), {
      type: 'RegistrationApplied',
      status: 'True',
      reason: 'Done',
      message: '',
    });

    await report(['Degraded'], ['NotSupported', 'No Prometheus here'], ['Unheard']);
    await world.reach(idOf('plain'), { health: 'Stuck', cause: 'Agent degraded', message: 'No Prometheus here' });
    expect(conditionOf(await world.hub.get(addOnOf('plain')), 'Degraded')).toMatchObject({
      status: 'True',
      reason: 'NotSupported',
    });

    await report(['Available']);
    await world.reach(idOf('plain'), { health: 'Ready' });
    const { conditions } = (await world.hub.get(addOnOf('plain'))).status;
    expect(conditions.map(({ type, status }) => `${type}=${status}`).sort()).toEqual([
      'Available=True',
      'Degraded=False',
      'Progressing=False',
      'RegistrationApplied=True',
    ]);
  });
});

describe('staying in place', () => {
  test('drift in the work, its metadata, the bindings and the global objects is repaired', async () => {
    const [settingsBinding, reportingBinding] = bindingsOf('plain');
    const role = ClusterRole.named('endpoint-observability-res-role');
    const { subjects } = await world.hub.get(reportingBinding);

    await writeAs('kubectl-edit', workOf('plain'), { spec: { workload: { manifests: [] } } });
    await editMetadata(world.hub, workOf('legacy'), {
      labels: { owner: null },
      annotations: { 'open-cluster-management/postpone-delete': null },
    });
    await writeAs('kubectl-edit', reportingBinding, { subjects: [{ kind: 'User', name: 'someone' }] });
    await writeAs('kubectl-edit', role, { rules: [] });
    await remove(settingsBinding);
    await remove(addOnOf('late'));
    await label('late', OPENSHIFT);

    await eventually(async () => {
      expect(await manifestsOf('plain')).toHaveLength(14);
      expect((await world.hub.get(workOf('legacy'))).metadata).toMatchObject({
        labels: OWNER,
        annotations: { 'open-cluster-management/postpone-delete': '' },
      });
      expect((await world.hub.get(reportingBinding)).subjects).toEqual(subjects);
      expect((await world.hub.get(role)).rules).toHaveLength(4);
      expect(await existing([settingsBinding, addOnOf('late')])).toHaveLength(2);
    });
  });

  test("a selected cluster's ObservabilityAddon is made again although the agent holds it", async () => {
    const { metadata } = await holdFinalizer('legacy');

    await remove(resourceOf('legacy'));

    await eventually(async () =>
      expect((await world.hub.get(resourceOf('legacy'))).metadata.uid).not.toBe(metadata.uid),
    );
  });

  test('a restart writes and removes nothing', async () => {
    const writes = await world.writesDuring(async () => {
      await world.service.stop();
      await world.run(CONFIG);
      for (const id of [GLOBAL, HUB_AGENT, ...NAMES.map(idOf)]) await world.pass(id);
    });

    expect(writes).toEqual([]);
  });

  test('no token or password reaches history or the log', async () => {
    const recorded = await world.everythingRecorded();

    expect(recorded).toContain('Invalid allowlist');
    for (const secret of [tokenIn(await manifestsOf('modern')), 'proxy-password', 'PRIVATE KEY'])
      expect(recorded).not.toContain(secret);
  });
});
