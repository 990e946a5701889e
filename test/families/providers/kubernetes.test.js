import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_NAMESPACE } from '../../../activities/providers/names.ts';
import { installCrd, minimalCrd } from '../../../kube/crd.ts';
import { ClusterRole, ClusterRoleBinding, ConfigMap, Event, Namespace, Secret } from '../../../kube/kinds.ts';
import { toBase64 } from '../../../kube/objects.ts';
import { rule } from '../../../kube/rbac.ts';
import { componentsOf } from '../../../sandbox/demo/sample-provider.ts';
import {
  CERT_MANAGER_CRDS,
  Issuer,
  standInForCaInjector,
  ValidatingWebhookConfiguration,
} from '../../../sandbox/stand-ins/cert-manager.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import { eventually } from '../../support/eventually.js';
import { AVAILABLE, CORE_ID, editByHand, providerIn, transport } from '../../support/providers.js';
import { useWorld } from '../../support/world.js';

const TOKEN = 'planted-token-4711';
const VARIABLES = Secret.named('variables', 'fleetwright');
const config = {
  providers: {
    infrastructure: ['drift', 'faulty', 'shared', 'loaded'],
    bootstrap: ['kubeadm'],
    controlPlane: ['k3s'],
    variables: { REGION: 'eu' },
    variablesSecret: VARIABLES.metadata.name,
  },
};

let configFile;
const world = useWorld({ standIns: false }, async () => {
  for (const name of [DEFAULT_NAMESPACE, 'fleetwright']) await world.hub.create(Namespace.named(name));
  await world.hub.create({ ...VARIABLES, data: { TOKEN: toBase64(`${TOKEN}\n`) } });
  standInForDeployments(world.hub, world.signal);
  standInForCaInjector(world.hub, world.hubCluster.authority.cert, world.signal);
  configFile = await world.file(config);
  await world.run(config, { env: { FROM_THE_PROCESS: 'leaked' } });
});
const [core, kubeadm, k3s] = ['core-cluster-api', 'bootstrap-kubeadm', 'control-plane-k3s'].map((key) =>
  providerIn(world, key),
);
const [drift, faulty, shared, loaded] = config.providers.infrastructure.map((name) =>
  providerIn(world, `infrastructure-${name}`),
);

test('core goes first, and then the providers named in the config', async () => {
  await world.reach(CORE_ID, { health: 'Stuck', phase: 'Degraded', cause: 'No transport ConfigMap' });
  await kubeadm.load(kubeadm.release());
  const controlPlane = transport(k3s.key, '1.0.0', k3s.release().objects);
  controlPlane.metadata.labels['provider.cluster.x-k8s.io/type'] = 'controlplane';
  await world.hub.create(controlPlane);
  await world.reach(kubeadm.id, { phase: 'Waiting', blockedBy: CORE_ID });
  expect(await world.hub.get(kubeadm.crd)).toBeUndefined();

  await core.install();

  const { facts } = await kubeadm.runs('v1.0.0');
  await k3s.runs('v1.0.0');
  expect(facts.conditions).toEqual(['Available=True', 'Progressing=False', 'Degraded=False']);
  expect(await k3s.container()).toMatchObject({ image: 'registry.example/k3s/manager:v1.0.0', command: ['/manager'] });
});

test('an upgrade prunes what it dropped, but no CRD or custom resource', async () => {
  const settings = ConfigMap.named('settings', kubeadm.namespace);
  const first = kubeadm.release('v1.1.0', settings);
  first.container.env = [{ name: 'DROPPED', value: 'soon' }];
  await kubeadm.install(first);
  await world.hub.create(kubeadm.sample);

  const second = kubeadm.release('v2.0.0');
  const binding = second.objects.find(({ kind }) => kind === 'ClusterRoleBinding');
  binding.roleRef.name = 'view';
  const { facts } = await kubeadm.install({
    ...second,
    objects: second.objects.filter((object) => object !== second.crd),
  });

  expect(await world.hub.get(settings)).toBeUndefined();
  expect(await world.hub.get(kubeadm.sample)).toBeDefined();
  expect((await world.hub.get(ClusterRoleBinding.named(binding.metadata.name))).roleRef.name).toBe('view');
  expect((await kubeadm.container()).env).toBeUndefined();
  expect(facts.history[0]).toMatch(/\(v2\.0\.0\) ready; 1 pruned$/);
});

test('variables come from the config and the Secret, and a changed Secret is a new revision', async () => {
  const credentials = Secret.named('credentials', k3s.namespace);
  const next = k3s.release('v1.1.0', { ...credentials, stringData: { token: '${TOKEN}' } });
  next.container.args = [
    '--region=${REGION}',
    '${FROM_THE_PROCESS:=absent}',
    '$${LITERAL}',
    '$(POD_NAME)',
    '^(a)$1',
    '${TOKEN}',
  ];
  const { facts } = await k3s.install(next);
  expect((await k3s.container()).args).toEqual(['--region=eu', 'absent', '${LITERAL}', '$(POD_NAME)', '^(a)$1', TOKEN]);

  await world.cli('pause', k3s.id);
  await world.hub.patch(VARIABLES, { data: { TOKEN: toBase64(`${TOKEN}-rotated`) } });
  const plan = await world.cli('plan', k3s.id, '-c', configFile);
  expect(plan.stdout).toMatch(/args\[5\]: \(hidden\)[^]*A pause holds it/);
  expect(plan.stdout).not.toContain(TOKEN);
  await world.cli('resume', k3s.id);

  await eventually(async () => expect((await k3s.runs('v1.1.0')).facts.revision).not.toBe(facts.revision));
  expect((await world.hub.get(credentials)).data.token).toBe(toBase64(`${TOKEN}-rotated`));
  expect(await world.everythingRecorded()).not.toContain(TOKEN);
});

describe('a provider with webhooks', () => {
  const { namespace } = drift;
  const annotations = { 'cert-manager.io/inject-ca-from': `${namespace}/cert` };
  const clientConfig = { service: { name: 'hook', namespace }, caBundle: 'Cg==' };
  const hooks = ValidatingWebhookConfiguration.named('drift');
  const aggregated = ClusterRole.named('drift-aggregated');
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'hook', namespace } };
  const trusted = ConfigMap.named('trusted', namespace, {
    labels: { 'config.openshift.io/inject-trusted-cabundle': 'true' },
  });
  const Widget = { apiVersion: 'widgets.example/v1', kind: 'Widget', plural: 'widgets', namespaced: true };
  const widget = { apiVersion: Widget.apiVersion, kind: Widget.kind, metadata: { name: 'default', namespace } };

  function withWebhooks(version, names = ['a.drift.example', 'b.drift.example']) {
    const webhooks = names.map((name) => ({
      name,
      clientConfig,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    }));
    const one = drift.release(
      version,
      { ...ValidatingWebhookConfiguration.named('drift', undefined, { annotations }), webhooks },
      {
        ...aggregated,
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { 'to-drift': 'true' } }] },
        rules: [],
      },
      { ...service, spec: { ports: [{ port: 443, targetPort: 9443 }] } },
      { ...trusted, data: { setting: 'ours', 'ca-bundle.crt': '' } },
      minimalCrd(Widget),
      { ...widget, metadata: { name: 'default' }, spec: { size: 1 } },
    );
    one.crd.metadata.annotations = annotations;
    one.crd.spec.conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
    return one;
  }

  async function expectInjected() {
    const caBundle = toBase64(world.hubCluster.authority.cert);
    expect((await world.hub.get(hooks)).webhooks[0].clientConfig.caBundle).toBe(caBundle);
    expect((await world.hub.get(drift.crd)).spec.conversion.webhook.clientConfig.caBundle).toBe(caBundle);
    expect((await world.hub.get(aggregated)).rules).toHaveLength(1);
    expect((await world.hub.get(trusted)).data).toEqual({ setting: 'ours', 'ca-bundle.crt': 'injected' });
  }

  test('keeps what others inject, and ten more passes write nothing', async () => {
    await drift.install(withWebhooks('v1.0.0'));
    const part = ClusterRole.named('drift-part', undefined, { labels: { 'to-drift': 'true' } });
    await world.hub.create({ ...part, rules: [rule('', ['pods'], ['get'])] });
    await editByHand(world, trusted, ({ data }) => (data['ca-bundle.crt'] = 'injected'));
    await editByHand(world, drift.deployment, ({ metadata, spec }) => {
      metadata.labels.team = 'theirs';
      spec.template.metadata.annotations = { 'kubectl.kubernetes.io/restartedAt': 'now' };
    });
    await eventually(expectInjected);

    const writes = await world.writesDuring(async () => {
      for (let pass = 0; pass < 10; pass++) await world.pass(drift.id);
    });

    expect(writes).toEqual([]);
    await expectInjected();
    expect((await world.reach(drift.id, AVAILABLE)).facts.repairs).toEqual([]);
    expect((await world.hub.get(drift.deployment)).metadata.labels.team).toBe('theirs');
  });

  test("does not take another writer's harmless change for a repair of its own", async () => {
    for (let round = 0; round < 150; round++) {
      await world.annotate(drift.deployment, { 'example.com/round': String(round) });
      await sleep(round % 20);
    }

    await world.pass(drift.id);
    expect((await world.reach(drift.id, AVAILABLE)).facts.repairs).toEqual([]);
  });

  test.each([
    ['an image', drift.deployment, ({ spec }) => (spec.template.spec.containers[0].image = 'by-hand:1')],
    [
      'an added variable',
      drift.deployment,
      ({ spec }) => (spec.template.spec.containers[0].env = [{ name: 'A', value: 'b' }]),
    ],
    ['a port', service, ({ spec }) => (spec.ports[0].port = 8443)],
    ['an added key', trusted, ({ data }) => (data.extra = 'theirs')],
    ['a webhook', hooks, ({ webhooks }) => (webhooks[1].failurePolicy = 'Ignore')],
    ['a CRD', drift.crd, ({ spec }) => (spec.names.shortNames = ['byhand'])],
    ['a role', ClusterRole.named('drift-manager'), ({ rules }) => rules.push(rule('', ['secrets'], ['get']))],
    ['a custom resource', widget, ({ spec }) => (spec.size = 9)],
    ['the labels', service, ({ metadata }) => (metadata.labels = {})],
  ])('has %s put back after an edit by hand', async (_, reference, change) => {
    const content = async () => {
      const { metadata, ...fields } = await world.hub.get(reference);
      return { ...fields, status: undefined, labels: metadata.labels, uid: metadata.uid };
    };
    const before = await content();
    await editByHand(world, reference, change);
    await eventually(async () => expect(await content()).toEqual(before));
  });

  test('has a deleted object made again, and every repair recorded', async () => {
    await world.hub.delete(await world.hub.get(service));

    await eventually(async () => expect((await world.status(drift.id)).facts.repairs[0]).toMatch(/hook: made again$/));
    expect((await world.hub.get(service)).spec.ports).toMatchObject([{ port: 443 }]);
    expect((await world.hub.list(Event, { namespace })).map(({ message }) => message)).toContain(
      'Deployment drift-system/drift-manager: restored spec.template.spec.containers[0].image',
    );
  });

  test('rolls out new content under the same version, without touching what was injected', async () => {
    const { facts } = await world.reach(drift.id, AVAILABLE);
    const next = withWebhooks('v1.0.0', ['a.drift.example']);
    next.container.args = ['--new'];
    next.deployment.metadata.labels = { 'team-': '' };
    next.crd.spec.names.shortNames = ['smp'];
    await drift.load(next);

    await eventually(async () => expect((await drift.runs('v1.0.0')).facts.revision).not.toBe(facts.revision));
    expect((await drift.container()).args).toEqual(['--new']);
    expect((await world.hub.get(drift.deployment)).metadata.labels).not.toHaveProperty('team');
    expect((await world.hub.get(hooks)).webhooks).toHaveLength(1);
    await expectInjected();
  });

  test('is left alone while paused or detached, and repaired once resumed', async () => {
    for (const [command, phase] of [
      ['pause', 'Paused'],
      ['detach', 'Detached'],
    ]) {
      await world.cli(command, drift.id);
      await world.reach(drift.id, { phase });
      const writes = await world.writesDuring(() => editByHand(world, widget, ({ spec }) => (spec.size = 5)));
      expect(writes).toEqual([]);

      await world.cli('resume', drift.id);
      await eventually(async () => expect((await world.hub.get(widget)).spec.size).toBe(1));
    }
  });
});

test('a fight with another writer is named instead of kept up', async () => {
  const role = ClusterRole.named('kubeadm-manager');
  for (let round = 0; round < 10; round++) {
    await editByHand(world, role, ({ rules }) => rules.push(rule('', ['pods'], ['get'])));
    await eventually(async () => expect((await world.hub.get(role)).rules).toHaveLength(1));
  }
  await editByHand(world, role, ({ rules }) => rules.push(rule('', ['pods'], ['get'])));

  await world.reach(kubeadm.id, { cause: 'Another writer', blockedBy: 'ClusterRole kubeadm-manager' });
  expect((await world.hub.get(role)).rules).toHaveLength(2);
  // Its next try, a minute from now, would be a write in another test.
  await world.cli('pause', kubeadm.id);
});

describe('a release that cannot be installed', () => {
  const issuer = { ...Issuer.named('own', faulty.namespace), spec: { selfSigned: {} } };

  test('has all its causes named at once, and nothing is written', async () => {
    await faulty.install();
    const next = faulty.release('v2.0.0', issuer, ConfigMap.named('kube-root-ca.crt', faulty.namespace));
    await eventually(async () => expect(await world.hub.get(next.objects.at(-1))).toBeDefined());
    Object.assign(next.container, { image: 'to.be/replaced:v99', args: ['${KEY}', '${OTHER_KEY}'] });
    const stray = transport(faulty.key, 'v1.9.0', 'a: [', 'stray');
    const causes = [
      'Mixed versions',
      'Invalid YAML',
      'Missing variables',
      'Missing images',
      'cert-manager missing',
      'Object exists',
    ];

    let status;
    const writes = await world.writesDuring(async () => {
      await world.hub.create(stray);
      await faulty.load(next);
      status = await world.reach(faulty.id, { phase: 'Degraded', cause: causes.join(', ') });
      await faulty.load(faulty.release());
      await world.hub.delete(await world.hub.get(stray));
      await faulty.runs('v1.0.0');
    });

    expect(writes).toEqual([]);
    expect(status.facts.version).toBe('v1.0.0');
    expect(status.message).toMatch(/stray is v1\.9\.0.*KEY, OTHER_KEY.*faulty-cluster-api-controllers.*Issuer/);
  });

  test('is refused if the API server would reject an object, while drift is still repaired', async () => {
    const next = faulty.release('v2.0.0');
    next.deployment.spec.replicas = -1;
    next.crd.spec.names.shortNames = ['never'];
    await faulty.load(next);
    await world.reach(faulty.id, { cause: 'Invalid object', message: expect.stringContaining('spec.replicas') });
    expect((await world.hub.get(faulty.crd)).spec.names.shortNames).toBeUndefined();

    await world.hub.delete(await world.hub.get(faulty.deployment));
    await eventually(async () => expect((await faulty.container()).image).toMatch(/v1\.0\.0$/));
  });

  test('is refused if it drops a stored version or every Deployment', async () => {
    const next = faulty.release('v2.0.0');
    next.crd.spec.versions[0].name = 'v2';
    await faulty.load({ ...next, objects: next.objects.filter((object) => object !== next.deployment) });
    await world.reach(faulty.id, { cause: 'Stored version dropped, No controller' });
  });

  test('goes ahead once cert-manager arrives', async () => {
    await faulty.load(faulty.release('v2.0.0', issuer));
    await world.reach(faulty.id, { cause: 'cert-manager missing' });
    await Promise.all(CERT_MANAGER_CRDS.map((crd) => installCrd(world.hub, crd)));
    await faulty.runs('v2.0.0');
    expect(await world.hub.get(issuer)).toBeDefined();
  });
});

test('others’ objects are taken over only on request, and another provider’s never', async () => {
  const namespace = await world.hub.create(Namespace.named(shared.namespace));
  const theirs = await world.hub.create({ ...ConfigMap.named('theirs', shared.namespace), data: { by: 'them' } });
  const claimed = (annotations) => ({
    ...ConfigMap.named('theirs', shared.namespace, { annotations }),
    data: { by: 'us' },
  });
  const adopting = { 'capi-operator.openshift.io/adopt-existing': 'always' };

  await shared.load(
    shared.release('v1.0.0', claimed(), ClusterRole.named('k3s-manager', undefined, { annotations: adopting })),
  );
  await world.reach(shared.id, { cause: 'Object exists, Object belongs to another provider' });
  expect(await world.hub.get(theirs)).toEqual(theirs);

  await shared.install(shared.release('v1.0.0', claimed(adopting)));
  expect(await world.hub.get(theirs)).toMatchObject({ metadata: { uid: theirs.metadata.uid }, data: { by: 'us' } });
  expect(await world.hub.get(namespace)).toEqual(namespace);
});

test('an object that someone has replaced with their own is not overwritten', async () => {
  const reference = ConfigMap.named('theirs', shared.namespace);
  await world.cli('pause', shared.id);
  await world.hub.delete(await world.hub.get(reference));
  const ours = ClusterRole.named('shared-manager');
  await world.hub.delete(await world.hub.get(ours));
  const theirs = await world.hub.create({ ...ours, rules: [] });
  await world.cli('resume', shared.id);

  await world.reach(shared.id, { phase: 'Degraded', cause: 'Object exists' });
  expect(await world.hub.get(theirs)).toEqual(theirs);
  expect(await world.hub.get(reference)).toBeDefined();
  await world.hub.delete(theirs);
});

describe('the command line', () => {
  const extra = ConfigMap.named('extra', loaded.namespace);
  const fileOf = ({ objects }, tail = '') => world.file(componentsOf(objects) + tail);

  test('loads a release too large for a plain ConfigMap', async () => {
    const file = await fileOf(loaded.release('v1.0.0', extra), `# ${'padding '.repeat(150_000)}\n`);
    const metadata = await world.file('releaseSeries: [{major: 1, minor: 0, contract: v1beta1}]');

    const { stdout } = await world.cli('load-provider', file, '--metadata', metadata);

    expect(stdout).toBe(`Loaded v1.0.0 as ConfigMap ${DEFAULT_NAMESPACE}/${loaded.key}\n`);
    await loaded.runs('v1.0.0');
    expect((await world.cli('plan', loaded.id, '-c', configFile)).stdout).toMatch(/No changes/);
  });

  test('plans a release without loading it', async () => {
    const next = loaded.release('v2.0.0', ConfigMap.named('new', loaded.namespace));
    next.crd.spec.versions.push({ ...next.crd.spec.versions[0], name: 'v2', storage: false });

    const { stdout, code } = await world.cli(
      'load-provider',
      await fileOf(next),
      '-c',
      configFile,
      '--plan',
      '-o',
      'json',
    );

    expect(code).toBe(0);
    const plan = JSON.parse(stdout);
    expect(plan).toMatchObject({
      from: { version: 'v1.0.0' },
      to: { version: 'v2.0.0' },
      unchanged: 4,
      irreversible: { length: 1 },
    });
    expect(plan.changes).toMatchObject([
      { action: 'update', object: expect.stringContaining('CustomResourceDefinition') },
      { action: 'update', fields: [expect.stringMatching(/image: ".*v1\.0\.0" -> ".*v2\.0\.0"/)] },
      { action: 'create', object: 'ConfigMap loaded-system/new' },
      { action: 'delete', object: 'ConfigMap loaded-system/extra' },
    ]);
    expect((await world.pass(loaded.id)).facts.version).toBe('v1.0.0');
  });

  test('replaces a ConfigMap that someone else made only when told to', async () => {
    const file = await fileOf(shared.release('v3.0.0'));
    expect(await world.cli('load-provider', file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--replace'),
    });
    await world.cli('load-provider', file, '--replace');
    await shared.runs('v3.0.0');
  });

  test('names what is wrong with its input', async () => {
    const refusal = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
    expect(await world.cli('load-provider', await fileOf({ objects: [extra] }))).toMatchObject(refusal('--provider'));
    expect(await world.cli('plan', 'provider:bootstrap-unknown', '-c', configFile)).toMatchObject(refusal('asks for'));
  });
});

describe('a core of another contract', () => {
  function loadWithContract(provider, contract) {
    const source = transport(provider.key, 'v5.0.0', provider.release('v5.0.0').objects);
    source.data.metadata = `releaseSeries: [{major: 5, minor: 0, contract: ${contract}}]`;
    return world.hub.serverSideApply(source);
  }

  test('is refused while an installed provider does not fit it', async () => {
    await loadWithContract(core, 'v1');
    await world.reach(CORE_ID, { cause: 'Incompatible contract', blockedBy: loaded.id });
    expect((await core.container()).image).toMatch(/v1\.0\.0$/);
  });

  test('holds back a release, which is refused if cert-manager goes meanwhile', async () => {
    await k3s.load(k3s.release('v2.0.0', { ...Issuer.named('own', k3s.namespace), spec: { selfSigned: {} } }));
    await world.reach(k3s.id, { phase: 'Waiting', blockedBy: CORE_ID });
    for (const crd of CERT_MANAGER_CRDS) await world.hub.delete(await world.hub.get(crd));
    await eventually(async () => expect((await world.pass(k3s.id)).cause).toBe('cert-manager missing'));
  });

  test('goes ahead once a release that fits is loaded', async () => {
    await world.hub.delete(await world.hub.get(ConfigMap.named(loaded.key, DEFAULT_NAMESPACE)));
    await loadWithContract(loaded, 'v1');
    await core.runs('v5.0.0');
    await loaded.runs('v5.0.0');
  });
});
