import { ManagedClusterSet, ManagedClusterSetBinding } from '../../activities/deployables/kinds.ts';
import { CLUSTER_SET_LABEL } from '../../activities/deployables/names.ts';
import { installCrd } from '../../kube/crd.ts';
import { ClusterRole, ClusterRoleBinding, ConfigMap, Namespace } from '../../kube/kinds.ts';
import { accountSubject, ALL_VERBS, grant, rule } from '../../kube/rbac.ts';
import * as d from '../support/deployables.js';
import { becomes, configMap, idOf, list, on, staged } from '../support/deployables.js';
import { importConfig } from '../support/import.js';
import { importRealCluster, useOcmWorld } from '../support/ocm.js';

const SLOW = 100_000;
let east, west;
const world = useOcmWorld({ crds: d.DEPLOYABLE_CRDS.slice(0, 1), clusters: { east: {}, west: {} } }, async () => {
  [east, west] = [world.clusters.east.client, world.clusters.west.client];
  await world.run({ ...importConfig(world), deployables: { removalGrace: '0s' } });
  await Promise.all([
    importRealCluster(world, 'east', { labels: { env: 'canary', [CLUSTER_SET_LABEL]: 'shop' } }),
    importRealCluster(world, 'west', { labels: { env: 'prod' } }),
  ]);
});

async function send(name, spec, metadata = {}, expected = undefined) {
  await d.publish(world, name, { placement: on('east'), ...spec }, metadata);
  return d.settle(world, name, expected, { namespace: metadata.namespace, timeoutMs: SLOW });
}

/** The stock agent has no rights to custom resources; OCM's way to add some is a role with this label. */
async function allowCustomResources() {
  const labels = { 'open-cluster-management.io/aggregate-to-work': 'true' };
  await east.create({
    ...ClusterRole.named('examples', undefined, { labels }),
    rules: [rule('example.com', ['*'], ALL_VERBS)],
  });
}

/** Present, and not to be collected with any work. */
async function expectLeft(client, object) {
  const { metadata } = await client.get(object);
  expect([metadata.deletionTimestamp, metadata.ownerReferences ?? []]).toEqual([undefined, []]);
}

test('a good revision rolls through the stages, and a bad one is rolled back from the canary', async () => {
  const stages = ['canary', 'prod'].map((env) => ({ name: env, selector: { matchLabels: { env } } }));
  const ship = (image, progressDeadline, expected) =>
    send(
      'web',
      { template: d.deployment('web', image), placement: on('east', 'west') },
      { annotations: staged({ stages, progressDeadline }) },
      expected,
    );
  const images = () => Promise.all([east, west].map((client) => d.imageOn(client, 'web')));
  await ship('app:1', '1h');
  await ship('app:2', '1h');
  expect(await images()).toEqual(['app:2', 'app:2']);
  const { generation } = (await west.get(d.deployment('web'))).metadata;

  await ship('app:3-broken', '1h', { message: expect.stringContaining('0 of 2 replicas are ready') });
  expect(await images()).toEqual(['app:3-broken', 'app:2']);
  await ship('app:3-broken', '1s', { phase: 'RolledBack' });

  expect(await images()).toEqual(['app:2', 'app:2']);
  expect((await west.get(d.deployment('web'))).metadata.generation).toBe(generation);
});

test('an object that was there first is neither overwritten nor deleted, even of a kind that the hub does not know', async () => {
  await allowCustomResources();
  await installCrd(east, d.crd('Octopus', { plural: 'octopodes' }));
  await installCrd(east, d.crd('Theirs'));
  const first = [configMap('first', { theirs: '1' }), d.custom('Octopus', 'first', { spec: { arms: 8 } })];
  const theirs = [...(await Promise.all(first.map((object) => east.create(object)))), await east.get(d.crd('Theirs'))];
  const ours = d.custom('Octopus', 'second', { spec: { arms: 7 } });
  const rivals = [
    configMap('first', { ours: '1' }),
    d.custom('Octopus', 'first', { spec: { arms: 2 } }),
    d.crd('Theirs', { kib: 1 }),
  ];

  await send(
    'second',
    { template: list(...rivals, ours) },
    {},
    { message: expect.stringContaining('exists and owned by others') },
  );
  await becomes(async () => (await east.get(ours))?.spec, { arms: 7 }, SLOW);
  await d.undeploy(world, 'second');

  expect(await Promise.all([...theirs, ours].map((object) => east.get(object)))).toEqual([...theirs, undefined]);
});

test('objects arrive intact and lose dropped fields, and the kept ones really stay', async () => {
  const [definition, widget] = [d.crd('Widget', { kib: 400 }), d.custom('Widget', 'one', { spec: d.ODD_FIELDS })];
  const settings = (data) => ({ ...ConfigMap.named('settings', 'made-for-it'), data });
  const kept = [definition, d.claim('data'), Namespace.named('ours')];
  await send('intact', { template: list(widget, d.NETWORK_POLICY, settings({ a: '1', b: '2' }), ...kept) });
  expect((await east.get(widget)).spec).toEqual(d.ODD_FIELDS);
  expect((await east.get(d.NETWORK_POLICY)).spec).toEqual(d.NETWORK_POLICY.spec);
  expect((await east.get(definition)).spec.versions).toEqual(definition.spec.versions);

  await send('intact', { template: list(settings({ a: '1' }), definition) });
  expect((await east.get(settings())).data).toEqual({ a: '1' });
  await becomes(
    () => Promise.all([widget, d.NETWORK_POLICY].map((object) => east.get(object))),
    [undefined, undefined],
  );
  await d.undeploy(world, 'intact');

  expect(await east.get(settings())).toBeUndefined();
  for (const object of [...kept, Namespace.named('made-for-it')]) await expectLeft(east, object);
});

test("a tenant's work runs as its own account", async () => {
  await Promise.all([world.hub, east].map((client) => client.create(Namespace.named('shop'))));
  await world.hub.create({ ...ManagedClusterSet.named('shop'), spec: {} });
  await world.hub.create({ ...ManagedClusterSetBinding.named('shop', 'shop'), spec: { clusterSet: 'shop' } });
  const tenant = (v, expected) =>
    send('app', { template: { apiVersion: 'v1', kind: 'ConfigMap', data: { v } } }, { namespace: 'shop' }, expected);

  await tenant('1', { message: expect.stringContaining('ServiceAccount shop/fleetwright-deployer needs') });
  expect(await east.get(ConfigMap.named('app', 'shop'))).toBeUndefined();
  await east.create({
    ...ClusterRoleBinding.named('shop'),
    ...grant('edit', accountSubject('fleetwright-deployer', 'shop')),
  });
  await tenant('2');
  expect((await east.get(ConfigMap.named('app', 'shop'))).data).toEqual({ v: '2' });
});

test('detaching the Deployable, or a cluster, leaves the objects running', async () => {
  await send('let-go', { template: configMap('let-go') });
  await world.signalWorkflow(idOf('let-go'), 'detach');
  await world.signalWorkflow('import:west', 'detach');

  await world.reach(idOf('let-go'), { phase: 'Detached' }, SLOW);
  await world.reach('import:west', { phase: 'Detached' }, SLOW);
  await expectLeft(east, configMap('let-go'));
  await expectLeft(west, d.deployment('web'));
});
