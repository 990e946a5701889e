import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ManagedClusterSet } from '../../../activities/deployables/kinds.ts';
import * as names from '../../../activities/deployables/names.ts';
import { MAX_WORK_BYTES } from '../../../activities/shared/works.ts';
import { installCrd } from '../../../kube/crd.ts';
import { readUserFile } from '../../../kube/files.ts';
import { ConfigMap, Namespace, Secret } from '../../../kube/kinds.ts';
import { parseManifests, toYamlStream } from '../../../kube/yaml.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import * as d from '../../support/deployables.js';
import { becomes, configMap, Deployable, HOME, idOf, list, on } from '../../support/deployables.js';
import { fleetwright } from '../../support/fleetwright.js';
import { useWorld } from '../../support/world.js';

const quiet = { controllers: false };
let east;
const world = useWorld({ crds: d.DEPLOYABLE_CRDS, hub: quiet, clusters: { east: quiet } }, async () => {
  east = world.clusters.east.client;
  standInForDeployments(east, world.signal);
  const labels = { env: 'prod', [names.CLUSTER_SET_LABEL]: 'shop' };
  await Promise.all([
    world.addJoinedCluster('east', { labels, target: world.clusters.east }),
    world.addJoinedCluster('other'),
    world.run({ deployables: { removalGrace: '0s' } }),
  ]);
});

const send = (name, template, { annotations, ...spec } = {}, expected = undefined) =>
  d.deploy(world, name, { template, placement: on('east'), ...spec }, { annotations }, expected);
const dataOf = async (name) => (await east.get(configMap(name)))?.data;
const isThere = async (object) =>
  (await east.get(object))?.metadata.deletionTimestamp === undefined && Boolean(await east.get(object));
const example = (name) => new URL(`../../../examples/${name}`, import.meta.url).pathname;

test('objects arrive with every field intact, lose the fields that are dropped, and go with their Deployable', async () => {
  const [definition, widget] = [d.crd('Widget', { kib: 400 }), d.custom('Widget', 'one', { spec: d.ODD_FIELDS })];
  const settings = (data) => ({ ...ConfigMap.named('settings', 'made-for-it'), data });
  await send('intact', list(widget, d.NETWORK_POLICY, definition, settings({ a: '1', b: '2' })));

  expect((await east.get(widget)).spec).toEqual(d.ODD_FIELDS);
  expect((await east.get(d.NETWORK_POLICY)).spec).toEqual(d.NETWORK_POLICY.spec);
  expect((await east.get(definition)).spec.versions).toEqual(definition.spec.versions);
  expect(await d.statusOn(world, 'intact')).toMatchObject({
    phase: 'Propagated',
    targetClusters: { east: { phase: 'Deployed' } },
  });
  expect(await world.writesDuring(() => world.pass(idOf('intact')))).toEqual([]);

  await send('intact', list(widget, d.NETWORK_POLICY, definition, settings({ a: '1' })));
  expect((await east.get(settings())).data).toEqual({ a: '1' });
  await d.undeploy(world, 'intact');
  const objects = [widget, d.NETWORK_POLICY, settings(), definition, Namespace.named('made-for-it')];
  expect(await Promise.all(objects.map(isThere))).toEqual([false, false, false, true, true]);
});

test('an object that was there first is neither overwritten nor deleted, even of a kind that the hub does not know', async () => {
  await installCrd(east, d.crd('Octopus', { plural: 'octopodes' }));
  const theirs = await Promise.all(
    [configMap('first', { theirs: '1' }), d.custom('Octopus', 'first', { spec: { arms: 8 } })].map((object) =>
      east.create(object),
    ),
  );
  const ours = d.custom('Octopus', 'second', { spec: { arms: 7 } });
  const template = list(configMap('first', { ours: '1' }), d.custom('Octopus', 'first', { spec: { arms: 2 } }), ours);

  const { message } = await send('second', template, {}, { cause: 'Cluster failed' });

  expect(message).toBe('east: ConfigMap: Obj default/first exists and owned by others, backoff');
  await becomes(async () => (await east.get(ours))?.spec, { arms: 7 });
  await d.undeploy(world, 'second');
  expect(await Promise.all([...theirs, ours].map((object) => east.get(object)))).toEqual([...theirs, undefined]);
});

test.each([
  ['merge', { theirs: '1', ours: '1' }, { theirs: '1', ours: '1' }],
  ['replace', { ours: '1' }, undefined],
])('an administrator overwrites with %s', async (option, during, after) => {
  await east.create(configMap(option, { theirs: '1' }));
  const annotations = { [names.CLUSTER_ADMIN]: 'true', [names.RECONCILE_OPTION]: option };

  await send(option, configMap(option, { ours: '1' }), { annotations });
  expect(await dataOf(option)).toEqual(during);
  await d.undeploy(world, option);
  expect(await dataOf(option)).toEqual(after);
});

test('of a namespace, a CRD, a claim and a ConfigMap only the last goes, unless another was annotated', async () => {
  await east.create(Namespace.named('was-here'));
  const consenting = d.crd('Gizmo');
  consenting.metadata.annotations = { [names.PRUNE_ANNOTATION]: 'true' };
  const objects = [Namespace.named('was-here'), d.crd('Gadget'), d.claim('data'), configMap('goes'), consenting];
  await send('prune', list(...objects, configMap('stays')));

  const { facts } = await send('prune', configMap('stays'));

  expect(facts.kept.sort()).toEqual([
    'CustomResourceDefinition gadgets.example.com',
    'Namespace was-here',
    'PersistentVolumeClaim default/data',
  ]);
  await becomes(() => Promise.all(objects.map(isThere)), [true, true, true, false, false]);
  await world.signalWorkflow(idOf('prune'), 'detach');
  await world.reach(idOf('prune'), { phase: 'Detached' });
  expect([await d.worksOf(world, 'prune'), await isThere(configMap('stays'))]).toEqual([[], true]);
});

test('a shared dependency stays until the last Deployable that needs it has gone', async () => {
  await d.publish(
    world,
    'common',
    { template: configMap('common', { a: '1' }) },
    { annotations: { [names.IS_SHARED]: 'true' } },
  );
  for (const name of ['one', 'two']) await send(name, configMap(name), { dependencies: [{ name: 'common' }] });

  await d.undeploy(world, 'one');
  expect(await dataOf('common')).toEqual({ a: '1' });
  await d.undeploy(world, 'two');
  expect(await dataOf('common')).toBeUndefined();
});

test('an object that outgrows its work moves to another without being deleted', async () => {
  const sized = (name, kib) => configMap(name, { text: 'x'.repeat(kib * 1024) });
  await send('growing', list(sized('grows', 100), sized('beside', 300)));
  const { uid } = (await east.get(configMap('grows'))).metadata;

  await send('growing', list(sized('grows', 300), sized('beside', 300)));

  expect(await d.worksOf(world, 'growing')).toHaveLength(2);
  expect(await east.get(configMap('grows'))).toMatchObject({ metadata: { uid }, data: sized('grows', 300).data });
  await d.undeploy(world, 'growing');
  expect(await dataOf('grows')).toBeUndefined();
});

test('a 3 MB bundle is split stably, and an object that cannot fit is refused before any write', async () => {
  const crds = Array.from({ length: 14 }, (_, index) => d.crd(`Big${index}`, { kib: index === 0 ? 400 : 205 }));
  const apply = async (objects) =>
    world.cli('apply', '-f', await world.file(toYamlStream(objects)), '--name=big', '-l', 'env=prod', '--wait');
  const layout = async () =>
    (await d.worksOf(world, 'big')).flatMap(({ metadata, spec }) =>
      spec.workload.manifests.map((manifest) => `${metadata.name} ${manifest.metadata.name}`),
    );

  expect(await apply(crds)).toMatchObject({ code: 0 });
  const before = await layout();
  expect(await apply([configMap('in-front'), ...crds])).toMatchObject({ code: 0 });
  expect(await layout()).toEqual(expect.arrayContaining(before));
  expect(await Promise.all(crds.map(isThere))).not.toContain(false);
  for (const { spec } of await d.worksOf(world, 'big'))
    expect(JSON.stringify(spec.workload).length).toBeLessThan(MAX_WORK_BYTES);
  expect(await world.everythingRecorded()).not.toContain('x'.repeat(100));

  const huge = configMap('huge', { text: 'x'.repeat(600 * 1024) });
  const reason = expect.stringContaining('ConfigMap default/huge is 601 KiB');
  expect(await apply([...crds, huge])).toMatchObject({ code: 1, stderr: reason });
  await send('huge', list(configMap('small'), huge), {}, { phase: 'Refused', message: reason });
  expect(await d.worksOf(world, 'huge')).toEqual([]);
  await d.undeploy(world, 'big');
});

test("a tenant reaches only bound clusters, as its own account, and the example's set-up suffices", async () => {
  const setUp = async (client, file) => {
    for (const object of parseManifests(await readUserFile(example(file)), file)) await client.serverSideApply(object);
  };
  const tenant = (spec, expected) =>
    d.deploy(
      world,
      'app',
      { template: { apiVersion: 'v1', kind: 'ConfigMap' }, ...spec },
      { namespace: 'shop' },
      expected,
    );
  await Promise.all([world.hub, east].map((client) => client.create(Namespace.named('shop'))));
  await world.hub.create({ ...ManagedClusterSet.named('shop'), spec: {} });

  await tenant({ placement: on('east') }, { message: 'no ManagedClusterSetBinding in namespace shop covers east' });
  expect(await d.worksOf(world, 'app', 'shop')).toEqual([]);
  await setUp(world.hub, 'deployables-tenant-hub.yaml');
  const refusal = expect.stringContaining(
    'ServiceAccount shop/fleetwright-deployer needs get, create, update, patch and delete on configmaps',
  );
  await d.settle(world, 'app', { message: refusal }, { namespace: 'shop' });

  expect(await world.cli('apply', '-f', example('deployables-tenant-clusters.yaml'), '--wait')).toMatchObject({
    code: 0,
  });
  await tenant({ placement: { clusterSelector: {} } });
  expect(await d.clustersWith(world, 'app', 'shop')).toEqual(['east']);
  expect(await east.get(ConfigMap.named('app', 'shop'))).toBeDefined();

  const overrides = [{ clusterName: 'east', clusterOverrides: [{ path: 'metadata.namespace', value: 'kube-system' }] }];
  await tenant({ placement: on('east'), overrides }, { message: refusal });
  expect(await east.get(ConfigMap.named('app', 'kube-system'))).toBeUndefined();
  await d.undeploy(world, 'app', 'shop');
});

describe('the command line', () => {
  const release = { labels: { 'app.kubernetes.io/instance': 'chart' } };
  const chart = (password, ...more) =>
    toYamlStream([{ ...Secret.named('login', 'default', release), stringData: { password } }, ...more]);
  const piped = (input, ...args) => fleetwright([...args, '-f', '-'], { env: world.env, input }).done;

  test('apply takes manifests from a pipe and shows each stage', async () => {
    const stages = await world.file('stages: [{name: everywhere}]');

    const result = await piped(
      chart('first-planted', d.deployment('chart', 'app:1'), configMap('extra')),
      'apply',
      '-l',
      'env in (prod)',
      '--rollout',
      stages,
      '--wait',
    );

    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining(`${idOf('chart')} created, revision`) });
    expect(result.stderr).toMatch(/everywhere +\[#+\] 1\/1/);
    expect(await d.imageOn(east, 'chart')).toBe('app:1');
  });

  test('plan shows targets, stages, differences and removals, hides secrets, and writes nothing', async () => {
    const env = { ...world.env, KUBECONFIG: world.serviceKubeconfig };
    const input = chart('second-planted', d.deployment('chart', 'app:2'));
    let result;

    const writes = await world.writesDuring(
      async () => (result = await fleetwright(['plan', '-f', '-'], { env, input }).done),
    );

    expect(writes).toEqual([]);
    expect(
      result.stdout
        .split('\n')
        .slice(1)
        .map((line) => line.trim()),
    ).toEqual([
      'Targets: 1 cluster (east)',
      'Stage everywhere: 1 cluster (east), 100% at a time',
      'On 1 cluster (east):',
      '~ Secret default/login',
      '~ data.password: (hidden) -> (hidden)',
      '~ Deployment default/chart',
      '~ spec.template.spec.containers[0].image: "app:1" -> "app:2"',
      '- ConfigMap default/extra',
      '',
    ]);
    const moved = JSON.parse((await piped(input, 'plan', '-l', 'env=none', '-o', 'json')).stdout);
    expect(moved).toMatchObject([{ targets: [], removals: { clusters: ['east'], needsApproval: false } }]);
    expect((await world.cli('plan', idOf('chart'))).stdout).toContain('No changes.');
  });

  test('a folder goes to the hub, and another folder of the same name cannot prune it', async () => {
    const folder = async (path, object) => {
      await mkdir(join(world.sandbox.directory, path), { recursive: true });
      await world.file(object, `${path}/object.json`);
      return join(world.sandbox.directory, path);
    };
    const first = await folder('a/manifests', configMap('of-a', { a: '1' }));
    const config = await world.file({ deployables: {} });
    const planned = await fleetwright(['plan', '-f', first, '-c', config], {
      env: { KUBECONFIG: world.env.KUBECONFIG },
    }).done;
    expect(planned.stdout).toMatch(/On the hub:\s+\+ ConfigMap default\/of-a/);
    expect(await world.cli('apply', '-f', first, '--wait')).toMatchObject({ code: 0 });

    const second = await world.cli('apply', '-f', await folder('b/manifests', configMap('of-b')));

    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('has none of these objects') });
    expect((await world.hub.get(configMap('of-a'))).data).toEqual({ a: '1' });
    expect(await world.cli('delete', idOf('manifests'), '--yes', '--wait')).toMatchObject({ code: 0 });
    expect([await world.hub.get(configMap('of-a')), await world.hub.get(Deployable.named('manifests', HOME))]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('a mistyped Deployable is refused, not taken for an ordinary manifest', async () => {
    const mistyped = { ...Deployable.named('typo'), kind: 'deployable', spec: { template: configMap('typo') } };

    expect(await piped(JSON.stringify(mistyped), 'apply')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('expected "Deployable"'),
    });
  });

  test('the example of a staged rollout plans without a problem', async () => {
    const result = await world.cli('plan', '-f', example('deployables.yaml'));

    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('Stage prod: 1 cluster (east)') });
  });
});
