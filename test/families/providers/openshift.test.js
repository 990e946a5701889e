import { ClusterOperator } from '../../../activities/providers/cluster-operator.ts';
import { DEFAULT_NAMESPACE, IMAGES_CONFIG_MAP, OWNER_LABEL } from '../../../activities/providers/names.ts';
import { conditionOf, setConditions } from '../../../kube/conditions.ts';
import { installCrd, minimalCrd } from '../../../kube/crd.ts';
import { ConfigMap, Namespace } from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { startFaultProxy } from '../../../sandbox/fault-proxy.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import { eventually } from '../../support/eventually.js';
import { AVAILABLE, CORE_ID, OPENSHIFT_CRDS, providerIn, setPlatform } from '../../support/providers.js';
import { useWorld } from '../../support/world.js';

const OPERATOR = ClusterOperator.named('cluster-api');

let proxy;
const world = useWorld({ crds: OPENSHIFT_CRDS, hub: { controllers: false }, standIns: false }, async () => {
  await world.hub.create(Namespace.named(DEFAULT_NAMESPACE));
  standInForDeployments(world.hub, world.signal);
  proxy = await startFaultProxy(
    world.hubCluster,
    await world.hubCluster.endpointFor('fleetwright', ['system:masters']),
  );
  world.sandbox.own(proxy.stop);
  world.serviceKubeconfig = await world.file(renderKubeconfig(proxy.endpoint));
  await setPlatform(world, 'None');
  await world.run({ providers: {} }, { env: { RELEASE_VERSION: '4.18.0' } });
});
const [core, gcp, aws] = ['core-cluster-api', 'infrastructure-gcp', 'infrastructure-aws'].map((key) =>
  providerIn(world, key),
);

function operatorSays(available, degraded, reason, message = '') {
  return eventually(async () => {
    const operator = await world.hub.get(OPERATOR);
    const common = { reason, message: expect.stringContaining(message) };
    expect(conditionOf(operator, 'CapiInstallerControllerAvailable')).toMatchObject({ status: available, ...common });
    expect(conditionOf(operator, 'CapiInstallerControllerDegraded')).toMatchObject({ status: degraded, ...common });
    return operator.status;
  });
}

function broken(provider, version, ...extras) {
  const release = provider.release(version, ...extras);
  release.container.image = 'registry.example/broken:1';
  return release;
}

test('a platform without providers installs nothing and is available', async () => {
  await world.reach(CORE_ID, { health: 'Ready', phase: 'NothingToInstall' });
  const status = await operatorSays('True', 'False', 'AsExpected');
  expect(status.versions).toEqual([{ name: 'operator', version: '4.18.0' }]);
  expect(status.relatedObjects).toHaveLength(5);
});

test('the platform brings its providers, which are degraded until their inputs exist', async () => {
  await setConditions(world.hub, OPERATOR, { type: 'SomeoneElses', status: 'True' });
  await setPlatform(world, 'GCP');
  await operatorSays('False', 'True', 'SyncingFailed', `${gcp.id}: No transport ConfigMap`);

  const build = core.release();
  build.container.image = 'to.be/replaced:v99';
  await core.load(build);
  await world.reach(CORE_ID, { cause: 'Missing images' });
  const images = JSON.stringify({ 'cluster-capi-controllers': 'registry.example/capi:4.18' });
  await world.hub.create({ ...ConfigMap.named(IMAGES_CONFIG_MAP, DEFAULT_NAMESPACE), data: { 'images.json': images } });
  await core.runs('v1.0.0');
  await gcp.install();

  expect(await core.container()).toMatchObject({
    image: 'registry.example/capi:4.18',
    command: ['./bin/cluster-api-controller-manager'],
  });
  const { conditions } = await operatorSays('True', 'False', 'AsExpected');
  expect(conditions.map(({ type }) => type)).toContain('SomeoneElses');
});

test('a deleted ClusterOperator is made again', async () => {
  await world.hub.delete(await world.hub.get(OPERATOR));
  expect((await operatorSays('True', 'False', 'AsExpected')).versions).toHaveLength(1);
});

test('refused objects are all reported and hold back the Deployment, and a failed list prunes nothing', async () => {
  const [one, two] = ['one', 'two'].map((name) => ConfigMap.named(name, gcp.namespace));
  proxy.fault = ({ method, url }) =>
    (method === 'PATCH' && url.includes('/configmaps/') && { status: 403 }) || undefined;
  await gcp.load(gcp.release('v1.1.0', one, two));
  await world.reach(gcp.id, { cause: 'Permission denied', message: expect.stringMatching(/\/one.*\/two/) });
  expect((await gcp.container()).image).toMatch(/v1\.0\.0$/);
  proxy.fault = undefined;
  await gcp.runs('v1.1.0');

  proxy.fault = ({ url }) => (url.startsWith('/api/v1/configmaps?labelSelector') ? { status: 503 } : undefined);
  await gcp.load(gcp.release('v1.2.0'));
  await world.reach(gcp.id, { health: 'Stuck', step: expect.stringContaining('Prune') });
  expect(await world.hub.get(one)).toBeDefined();
  proxy.fault = undefined;
  await gcp.runs('v1.2.0');
  expect(await world.hub.get(one)).toBeUndefined();
});

test('a worker killed between core and infrastructure is resumed, and Deployments wait for their CRDs', async () => {
  const sample = await world.hub.create(gcp.sample);
  const machines = { apiVersion: gcp.sample.apiVersion, kind: 'Machine', plural: 'machines', namespaced: true };
  const clash = minimalCrd({ ...machines, plural: 'clashes' });
  await installCrd(world.hub, clash);
  let isInterrupted = false;
  proxy.fault = ({ method, url }) => {
    if (method !== 'PATCH' || !url.includes('/customresourcedefinitions/machines')) return undefined;
    isInterrupted = true;
    return 'silence';
  };
  await core.load(core.release('v2.0.0'));
  await gcp.load(gcp.release('v2.0.0', minimalCrd(machines)));
  await eventually(() => expect(isInterrupted).toBe(true));
  expect((await core.container()).image).toMatch(/v2\.0\.0$/);

  await world.service.stop('SIGKILL');
  proxy.fault = undefined;
  await world.run({ providers: { releaseVersion: '4.19.0' } });

  await world.reach(gcp.id, { phase: 'Upgrading', cause: 'CRD not established' });
  expect((await gcp.container()).image).toMatch(/v1\.2\.0$/);
  await operatorSays('False', 'False', 'RollingOut', 'CRD not established');
  await world.hub.delete(await world.hub.get(clash));
  await gcp.runs('v2.0.0');
  expect((await world.hub.get(sample)).metadata.uid).toBe(sample.metadata.uid);
  expect((await operatorSays('True', 'False', 'AsExpected')).versions).toEqual([
    { name: 'operator', version: '4.19.0' },
  ]);
});

test('a new release version waits for a provider that was available only under the old one', async () => {
  await world.cli('pause', gcp.id);
  await world.reach(gcp.id, { phase: 'Paused' });
  await world.service.stop();
  await world.run({ providers: { releaseVersion: '4.19.1' } });
  const { versions } = await operatorSays('False', 'False', 'RollingOut', `${gcp.id}: Starting`);
  expect(versions).toEqual([{ name: 'operator', version: '4.19.0' }]);

  await world.cli('resume', gcp.id);
  expect((await operatorSays('True', 'False', 'AsExpected')).versions[0].version).toBe('4.19.1');
});

describe('a revision that misses its deadline', () => {
  const added = ConfigMap.named('added', gcp.namespace);
  let barred;

  test('goes back to the last good one, from the cluster’s state alone', async () => {
    await gcp.load(broken(gcp, 'v3.0.0', added));
    const { facts } = await world.reach(gcp.id, { phase: 'Upgrading', cause: 'Deployment unavailable' });
    [barred] = facts.rollingOut.split(' ');
    await world.service.stop();
    await world.temporal.workflow.getHandle(gcp.id).terminate();
    await world.run({ providers: { readyTimeout: '1s', releaseVersion: '4.20.0' } });

    const status = await world.reach(gcp.id, { health: 'Stuck', phase: 'RolledBack', facts: { version: 'v2.0.0' } });
    expect(status.message).toMatch(/cannot pull a broken image/);
    expect((await gcp.container()).image).toMatch(/v2\.0\.0$/);
    expect(await world.hub.get(added)).toBeUndefined();
    const { versions } = await operatorSays('False', 'True', 'SyncingFailed', barred);
    expect(versions).toEqual([{ name: 'operator', version: '4.19.1' }]);
  });

  test('stays barred until it is approved', async () => {
    const starts = async () =>
      (await world.status(gcp.id)).facts.history.filter((line) => line.endsWith('(v3.0.0) started'));
    await gcp.load(gcp.release('v2.0.0'));
    await gcp.runs('v2.0.0');
    await gcp.load(broken(gcp, 'v3.0.0', added));
    await world.reach(gcp.id, { phase: 'RolledBack' });
    expect(await world.writesDuring(() => world.pass(gcp.id))).toEqual([]);
    expect(await starts()).toHaveLength(1);

    await world.signalWorkflow(gcp.id, 'approve', { revision: 'unknown' });
    await world.reach(gcp.id, { rejectedSignal: expect.stringContaining('no barred revision') });
    await world.signalWorkflow(gcp.id, 'approve', { revision: barred });
    await eventually(async () => expect(await starts()).toHaveLength(2));
    await world.reach(gcp.id, { phase: 'RolledBack' });
  });

  test('lets go of an object that it adopted, instead of deleting it', async () => {
    const theirs = await world.hub.create(ConfigMap.named('theirs', gcp.namespace));
    const annotations = { 'capi-operator.openshift.io/adopt-existing': 'always' };
    const [adopted, made] = ['theirs', 'made'].map((name) => ConfigMap.named(name, gcp.namespace, { annotations }));
    await gcp.load(broken(gcp, 'v3.1.0', adopted, made));
    await world.reach(gcp.id, { phase: 'RolledBack', message: expect.stringContaining('v3.1.0') });

    const { metadata } = await world.hub.get(theirs);
    expect(metadata).toMatchObject({ uid: theirs.metadata.uid, annotations });
    expect(metadata.labels?.[OWNER_LABEL]).toBeUndefined();
    expect(await world.hub.get(made)).toBeUndefined();
  });

  test('holds if it changed a CRD’s versions, as does the next one, until a release works', async () => {
    const withV2 = (release) => {
      const [v1] = release.crd.spec.versions;
      release.crd.spec.versions = [
        { ...v1, storage: false },
        { ...v1, name: 'v2' },
      ];
      return release;
    };
    for (const version of ['v4.0.0', 'v4.0.1']) {
      const release = withV2(broken(gcp, version));
      release.container.args = [version];
      await gcp.load(release);
      const held = { phase: 'Degraded', facts: { version: 'v2.0.0', rollingOut: expect.stringContaining(version) } };
      expect((await world.reach(gcp.id, held)).message).toMatch(
        /could not convert.*stored v1 to served v1\+v2, stored v2/,
      );
      expect((await gcp.container()).image).toMatch(/broken/);
    }
    await gcp.install(withV2(gcp.release('v4.0.2')));
    await operatorSays('True', 'False', 'AsExpected');
  });

  test('holds if it is the first, and a provider that is no longer wanted keeps its objects', async () => {
    await aws.load(broken(aws, 'v1.0.0'));
    await setPlatform(world, 'AWS');

    await world.reach(aws.id, { phase: 'Degraded', message: expect.stringContaining('no earlier good revision') });
    await world.reach(gcp.id, { health: 'Finished', phase: 'NotWanted' });
    await world.reach(CORE_ID, AVAILABLE);
    expect(await world.hub.get(gcp.deployment)).toBeDefined();
  });
});
