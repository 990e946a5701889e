import { INVENTORY_GROUP } from '../../../activities/deployables/inventory.ts';
import { DEPLOYABLE_CRD, Subscription } from '../../../activities/deployables/kinds.ts';
import * as names from '../../../activities/deployables/names.ts';
import { StateStore } from '../../../activities/shared/state-store.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { ConfigMap, Namespace, Role, RoleBinding, Secret } from '../../../kube/kinds.ts';
import { accountSubject, ALL_VERBS, rule } from '../../../kube/rbac.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import * as d from '../../support/deployables.js';
import { becomes, configMap, Deployable, HOME, idOf, list, LOCAL } from '../../support/deployables.js';
import { eventually } from '../../support/eventually.js';
import { useWorld } from '../../support/world.js';

const CONFIG = { deployables: {} };
const world = useWorld({ crds: d.DEPLOYABLE_CRDS.slice(1), hub: { controllers: false }, standIns: false }, async () => {
  standInForDeployments(world.hub, world.signal);
  await world.run(CONFIG);
});

const FAILED = { phase: 'Failed' };
const sync = (name, template, annotations, expected) =>
  d.deploy(world, name, { template }, { annotations: { ...LOCAL, ...annotations } }, expected);
const get = (object) => world.hub.get(object);
const dataOf = async (name) => (await get(configMap(name)))?.data;
const byHand = (object, patch) => d.patchAs(world.hub, 'kubectl-edit', object, patch);
const addHost = (name, metadata) =>
  world.hub.create({ ...Subscription.named(name, HOME, metadata), spec: { channel: 'a/b' } });
const packagesOf = async (host) => (await get(host)).status?.statuses['/'].packages ?? {};

describe('applying', () => {
  test('installs its CRD on a hub that has none', async () => {
    expect((await get(DEPLOYABLE_CRD)).spec.names.kind).toBe('Deployable');
  });

  test('defaults name and namespace, copies labels, applies the override for the hub, and reports', async () => {
    const template = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { labels: { tier: 'a', own: 'b' } },
      data: { a: '1' },
    };
    const overrides = [
      { clusterName: '/', clusterOverrides: [{ path: 'data.a', value: 'ignored' }] },
      { clusterName: '/', clusterOverrides: [{ path: 'data.b', value: '2' }] },
    ];
    await d.deploy(world, 'plain', { template, overrides }, { annotations: LOCAL, labels: { tier: 'gold' } });

    expect(await get(ConfigMap.named('plain', HOME))).toMatchObject({
      metadata: { labels: { tier: 'gold', own: 'b' }, annotations: { [names.HOSTING_DEPLOYABLE]: `${HOME}/plain` } },
      data: { a: '1', b: '2' },
    });
    expect((await d.statusOn(world, 'plain')).phase).toBe('Deployed');
    expect(await d.eventsOf(world, 'plain')).toEqual([`Normal CreateResource: Created ConfigMap ${HOME}/plain`]);
    expect(await world.writesDuring(() => world.pass(idOf('plain')))).toEqual([]);
  });

  test('applies a List in dependency order, with every field intact, and creates a missing namespace', async () => {
    const widget = d.custom('Widget', 'one', { spec: d.ODD_FIELDS });
    const definition = d.crd('Widget', { kib: 400 });
    const elsewhere = ConfigMap.named('first', 'made-for-it');

    await sync('bundle', list(widget, d.NETWORK_POLICY, elsewhere, definition));

    expect((await get(widget)).spec).toEqual(d.ODD_FIELDS);
    expect((await get(d.NETWORK_POLICY)).spec).toEqual(d.NETWORK_POLICY.spec);
    expect((await get(definition)).spec.versions).toEqual(definition.spec.versions);
    expect(JSON.stringify((await get(definition)).metadata.annotations).length).toBeLessThan(1000);
    expect(await d.eventsOf(world, 'bundle')).toContainEqual(expect.stringContaining('CreateNamespace'));
    await d.undeploy(world, 'bundle');
    expect([await get(widget), await get(elsewhere)]).toEqual([undefined, undefined]);
    expect((await get(Namespace.named('made-for-it'))).metadata.deletionTimestamp).toBeUndefined();
  });

  test('reports each wrong object, applies the others, and prunes nothing meanwhile', async () => {
    await sync('mixed', list(configMap('mixed-old')));
    const wrong = [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
      { apiVersion: 'v1', kind: '' },
      { apiVersion: 'nowhere.example.com/v1', kind: 'Thing' },
      { apiVersion: 'v1', kind: 'Binding' },
      configMap('Not_A_Name'),
    ];

    const { facts } = await sync('mixed', list(...wrong, configMap('mixed-new', { a: '1' })), {}, FAILED);

    for (const part of [
      'a ReplicaSet cannot',
      'item 2 of',
      'serves no version of Thing',
      'cannot update, delete',
      'Not_A_Name',
    ])
      expect(facts.failed).toContainEqual(expect.stringContaining(part));
    expect(await dataOf('mixed-new')).toEqual({ a: '1' });
    expect(await get(configMap('mixed-old'))).toBeDefined();
    await sync('mixed', configMap('mixed-new'));
    expect(await get(configMap('mixed-old'))).toBeUndefined();
  });

  test('moves a retired API version to a served one, and shows the status of the object', async () => {
    await sync('old-api', { ...d.deployment('old-api', 'app:1'), apiVersion: 'extensions/v1beta1' });

    expect((await d.statusOn(world, 'old-api')).resourceStatus).toMatchObject({ readyReplicas: 2 });
  });

  test('a merge drops fields that the template drops and keeps those of others; a replace keeps neither', async () => {
    await sync('modes', configMap('modes', { a: '1', b: '2' }));
    await byHand(configMap('modes'), { data: { theirs: 'x' } });
    await sync('modes', configMap('modes', { a: '1' }));
    expect(await dataOf('modes')).toEqual({ a: '1', theirs: 'x' });

    await sync('modes', configMap('modes', { a: '2' }), { [names.RECONCILE_OPTION]: 'Replace' });
    expect(await dataOf('modes')).toEqual({ a: '2' });
    await byHand(configMap('modes'), { data: { again: 'x' } });
    await becomes(() => dataOf('modes'), { a: '2' });
  });

  test('keeps the values of a Secret out of history, logs and status', async () => {
    const secret = (name) => ({ ...Secret.named(name, 'default'), stringData: { key: 'hunter2-planted' } });
    await sync(
      'secret',
      list(secret('fine'), { ...secret('wrong'), type: 'kubernetes.io/dockerconfigjson' }),
      {},
      FAILED,
    );

    const recorded = (await world.everythingRecorded()) + JSON.stringify(await d.statusOn(world, 'secret'));
    expect((await get(secret('fine'))).data).toEqual({ key: btoa('hunter2-planted') });
    expect(recorded).not.toMatch(new RegExp(`hunter2|${btoa('hunter2-planted')}`));
    await d.undeploy(world, 'secret');
  });

  test('a missing placement holds the managed clusters, and not the hub', async () => {
    const spec = { template: configMap('both', { a: '1' }), placement: { placementRef: { name: 'missing' } } };
    const expected = { phase: 'Refused', step: 'Leaving the managed clusters as they are' };

    await d.deploy(world, 'both', spec, { annotations: LOCAL }, expected);

    expect(await dataOf('both')).toEqual({ a: '1' });
  });

  test('ignores a child that the Go controller generated', async () => {
    const annotations = { ...LOCAL, [names.IS_GENERATED]: 'true' };
    await d.publish(world, 'child', { template: configMap('child') }, { annotations });
    await sync('after-child', configMap('after-child'));

    expect([await world.status(idOf('child')), await dataOf('child')]).toEqual([undefined, undefined]);
  });
});

describe('drift', () => {
  test('repairs an image and a deletion, and leaves the replicas to an autoscaler', async () => {
    const app = d.deployment('scaled', 'app:1');
    await sync('scaled', app);

    await d.patchAs(world.hub, 'kube-controller-manager', app, { spec: { replicas: 5 } }, 'scale');
    await byHand(app, { spec: { template: { spec: { containers: [{ name: 'app', image: 'app:by-hand' }] } } } });

    await becomes(() => d.imageOn(world.hub, 'scaled'), 'app:1');
    await d.settle(world, 'scaled', {
      health: 'Ready',
      facts: { leftToOthers: [expect.stringContaining('kube-controller-manager')] },
    });
    expect(await world.writesDuring(() => world.pass(idOf('scaled')))).toEqual([]);
    expect((await get(app)).spec.replicas).toBe(5);
    await world.hub.delete(await get(app));
    await becomes(() => d.imageOn(world.hub, 'scaled'), 'app:1');
  });

  test.each(['merge', 'replace'])('leaves an injected CA bundle alone with %s', async (option) => {
    const hook = (caBundle) => ({
      name: 'check.example.com',
      clientConfig: { service: { name: 'hook', namespace: 'default' }, caBundle },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    });
    const name = `hook-${option}`;
    const hooks = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name },
    };
    await sync(name, { ...hooks, webhooks: [hook('Cg==')] }, { [names.RECONCILE_OPTION]: option });

    await d.patchAs(world.hub, 'cainjector', hooks, { webhooks: [hook(btoa('injected'))] });

    await d.settle(world, name, { facts: { leftToOthers: [expect.stringContaining('caBundle to cainjector')] } });
    expect(await world.writesDuring(() => world.pass(idOf(name)))).toEqual([]);
    expect((await get(hooks)).webhooks[0].clientConfig.caBundle).toBe(btoa('injected'));
  });
});

describe('ownership', () => {
  const overwriting = (option) => ({ [names.CLUSTER_ADMIN]: 'True', [names.RECONCILE_OPTION]: option });

  test('backs off from an object of others, and takes its place once it is gone', async () => {
    const theirs = await world.hub.create(configMap('taken', { theirs: '1' }));

    const status = await sync(
      'taken',
      configMap('taken', { ours: '1' }),
      { [names.RECONCILE_OPTION]: 'replace' },
      FAILED,
    );

    expect(status).toMatchObject({
      message: 'Obj default/taken exists and owned by others, backoff',
      blockedBy: 'ConfigMap default/taken',
    });
    expect(await get(theirs)).toEqual(theirs);
    await world.hub.delete(theirs);
    await becomes(() => dataOf('taken'), { ours: '1' });
  });

  test("not even an administrator's Deployable takes or deletes another's object", async () => {
    await sync('rival', configMap('taken', { rival: '1' }), overwriting('replace'), FAILED);
    await d.undeploy(world, 'rival');

    expect(await dataOf('taken')).toEqual({ ours: '1' });
  });

  test.each([
    ['merge', { theirs: '1', ours: '1' }, { theirs: '1', ours: '1' }],
    ['mergeAndOwn', { theirs: '1', ours: '1' }, undefined],
    ['replace', { ours: '1' }, undefined],
  ])('an administrator overwrites with %s', async (option, during, after) => {
    const name = `over-${option.toLowerCase()}`;
    await world.hub.create(configMap(name));
    await byHand(configMap(name), { data: { theirs: '1' } });

    await sync(name, configMap(name, { ours: '1' }), overwriting(option));
    expect(await dataOf(name)).toEqual(during);
    await d.undeploy(world, name);
    expect(await dataOf(name)).toEqual(after);
  });

  test("adopts the Go synchroniser's object without recreating it", async () => {
    const annotations = {
      [names.HOSTING_DEPLOYABLE]: `${HOME}/heir`,
      [names.SYNC_SOURCE]: `subgbk8s-${HOME}/old-host`,
    };
    const old = await world.hub.create(configMap('heir', { a: '1' }, { annotations }));

    await sync('heir', configMap('heir', { a: '2' }), { [names.HOSTING_SUBSCRIPTION]: `${HOME}/old-host` });

    expect(await get(old)).toMatchObject({ metadata: { uid: old.metadata.uid }, data: { a: '2' } });
  });

  test('a tenant acts as its own account, whatever its annotations and overrides say', async () => {
    await world.hub.create(Namespace.named('team'));
    const theirs = await world.hub.create({ ...ConfigMap.named('theirs', 'team'), data: { a: '1' } });
    const metadata = { namespace: 'team', annotations: { ...LOCAL, ...overwriting('replace') } };
    const tenant = (spec, expected) => d.deploy(world, 'app', spec, metadata, expected);
    const template = { apiVersion: 'v1', kind: 'ConfigMap' };

    const refusal = await tenant({ template }, FAILED);
    expect(refusal.message).toMatch(
      /system:serviceaccount:team:fleetwright-deployer" cannot get resource "configmaps"/,
    );
    await world.hub.create({ ...Role.named('deployer', 'team'), rules: [rule('', ['configmaps'], ALL_VERBS)] });
    await world.hub.create({
      ...RoleBinding.named('deployer', 'team'),
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'deployer' },
      subjects: [accountSubject(names.DEPLOYER, 'team')],
    });
    await tenant({ template: { ...template, data: { a: '1' } } });
    expect((await get(ConfigMap.named('app', 'team'))).metadata.annotations[names.CLUSTER_ADMIN]).toBeUndefined();

    const override = (path, value) => ({
      template,
      overrides: [{ clusterName: '/', clusterOverrides: [{ path, value }] }],
    });
    await tenant(override('metadata.namespace', 'kube-system'), { cause: 'Permission denied' });
    await tenant(override('metadata.name', 'theirs'), { cause: 'Object owned by others' });
    expect([await get(ConfigMap.named('app', 'kube-system')), await get(theirs)]).toEqual([undefined, theirs]);
  });
});

describe('removing', () => {
  test('of a namespace, a CRD, a claim and a ConfigMap only the last goes, until another is annotated', async () => {
    const namespace = await world.hub.create(Namespace.named('was-here'));
    const [definition, volume] = [d.crd('Gadget'), d.claim('data')];
    await sync('prune', list(Namespace.named('was-here'), definition, volume, configMap('goes'), configMap('stays')));

    const { facts } = await sync('prune', list(configMap('stays')));

    expect(facts.kept).toEqual([
      'CustomResourceDefinition gadgets.example.com',
      'Namespace was-here',
      'PersistentVolumeClaim default/data',
    ]);
    expect([await dataOf('goes'), await get(namespace)]).toEqual([undefined, namespace]);
    expect((await get(volume)).metadata.deletionTimestamp).toBeUndefined();
    await world.annotate(definition, { [names.PRUNE_ANNOTATION]: 'true' });
    await becomes(() => get(definition), undefined);
  });

  test('removes the object of a Deployable that is no longer local, unless it is marked to stay', async () => {
    const spared = configMap('spared', { a: '1' }, { annotations: { [names.DO_NOT_DELETE]: 'true' } });
    await sync('unlocal', list(configMap('unlocal', { a: '1' }), spared));

    await world.annotate(Deployable.named('unlocal', HOME), { [names.IS_LOCAL]: 'false' });

    await world.reach(idOf('unlocal'), { phase: 'Idle' });
    expect([await dataOf('unlocal'), await dataOf('spared')]).toEqual([undefined, { a: '1' }]);
    expect((await get(Deployable.named('unlocal', HOME))).metadata.finalizers).toBeUndefined();
  });

  test('a detach leaves the object, and a resume takes it up again', async () => {
    await sync('detached', configMap('detached', { a: '1' }));

    await world.signalWorkflow(idOf('detached'), 'detach');
    await world.reach(idOf('detached'), { phase: 'Detached' });
    expect((await byHand(configMap('detached'), { data: { a: 'by hand' } })).metadata.labels).toBeUndefined();

    expect((await world.cli('resume', idOf('detached'))).code).toBe(0);
    await becomes(() => dataOf('detached'), { a: '1' });
  });

  test('after a restart it prunes what was removed meanwhile, even with the inventory lost, and only what it marked', async () => {
    await sync('renamed', configMap('before'));
    await sync('deleted', configMap('deleted'));
    await sync('vanished', configMap('vanished', { a: '1' }));
    const { labels, annotations } = (await get(configMap('before'))).metadata;
    const copy = await world.hub.create(configMap('copy', {}, { labels, annotations }));
    await world.service.stop();

    await new StateStore(world.hub, HOME).delete(`${INVENTORY_GROUP}/${HOME}:renamed`);
    await d.publish(world, 'renamed', { template: configMap('after') }, { annotations: LOCAL });
    await world.hub.delete(await get(Deployable.named('deleted', HOME)));
    await world.hub.delete(
      await editMetadata(world.hub, Deployable.named('vanished', HOME), { removeFinalizers: [names.FINALIZER] }),
    );
    await world.run(CONFIG);

    await becomes(() => Promise.all(['before', 'deleted'].map((name) => get(configMap(name)))), [undefined, undefined]);
    expect(await get(copy)).toEqual(copy);
    const { facts } = await world.reach(idOf('vanished'), { cause: 'Deployable vanished' });
    expect(await dataOf('vanished')).toEqual({ a: '1' });
    await world.signalWorkflow(idOf('vanished'), 'approve', { revision: facts.removal });
    await world.reach(idOf('vanished'), { phase: 'Deleted' });
    expect(await dataOf('vanished')).toBeUndefined();
  });
});

describe('hosts', () => {
  test("reports to the host and to the host's own Deployable, and holds every write while the host is paused", async () => {
    const generated = { annotations: { [names.IS_GENERATED]: 'true' } };
    await d.publish(world, 'parent', { template: configMap('unused') }, generated);
    const host = await addHost('host', { annotations: { [names.HOSTING_DEPLOYABLE]: `${HOME}/parent` } });
    const hosted = { [names.HOSTING_SUBSCRIPTION]: `${HOME}/host` };
    await sync('hosted', d.deployment('hosted', 'app:1'), hosted);
    expect((await packagesOf(host)).hosted).toMatchObject({
      phase: 'Subscribed',
      resourceStatus: { readyReplicas: 2 },
    });
    expect(await d.statusOn(world, 'parent')).toMatchObject({
      phase: 'Deployed',
      resourceStatus: (await get(host)).status,
    });

    await editMetadata(world.hub, host, { labels: { [names.PAUSE_LABEL]: 'TRUE' } });
    await world.reach(idOf('hosted'), { health: 'Paused' });
    const writes = await world.writesDuring(async () => {
      await world.hub.delete(await get(Deployable.named('hosted', HOME)));
      await world.pass(idOf('hosted'));
    });
    expect(writes).toEqual([]);

    await editMetadata(world.hub, await get(host), { labels: { [names.PAUSE_LABEL]: null } });
    await world.reach(idOf('hosted'), { phase: 'Deleted' });
    expect([await d.imageOn(world.hub, 'hosted'), await packagesOf(host)]).toEqual([undefined, {}]);
  });

  const hostTemplate = (name, labels) => ({ ...Subscription.named(name, HOME, { labels }), spec: { channel: 'a/b' } });
  const PAUSED = { [names.PAUSE_LABEL]: 'true' };

  test('a Deployable that makes a host resumes those that it hosts, and learns of their failures', async () => {
    const hosted = { [names.HOSTING_SUBSCRIPTION]: `${HOME}/made-host` };
    await sync('maker', hostTemplate('made-host', PAUSED));
    await d.publish(world, 'guest', { template: configMap('guest') }, { annotations: { ...LOCAL, ...hosted } });
    await world.reach(idOf('guest'), { health: 'Paused' });

    await sync('maker', hostTemplate('made-host'));
    await d.settle(world, 'guest');
    await sync('guest', configMap('Not_A_Name'), hosted, FAILED);

    await d.settle(world, 'maker', { ...FAILED, message: expect.stringContaining('Not_A_Name') });
  });

  test('a pause that comes while objects are applied stops the pruning', async () => {
    const hosted = { [names.HOSTING_SUBSCRIPTION]: `${HOME}/sudden-host` };
    await sync('sudden', configMap('sudden', { a: '1' }), hosted);

    const template = hostTemplate('sudden-host', PAUSED);
    await d.publish(world, 'sudden', { template }, { annotations: { ...LOCAL, ...hosted } });

    await world.reach(idOf('sudden'), { health: 'Paused' });
    expect(await dataOf('sudden')).toEqual({ a: '1' });
  });

  test('REST registers a batch per source, keeps an entry that fails, and deregisters what is missing', async () => {
    const host = await addHost('batch-host');
    const token = await world.tokenFor('registrar', [
      rule('apps.open-cluster-management.io', ['deployables'], ALL_VERBS),
    ]);
    const entry = (name, spec = { template: configMap(name, { a: '1' }) }) => ({
      metadata: { name, annotations: LOCAL },
      spec,
    });
    const put = (source, deployables, as = token) =>
      world.rest('PUT', '/v1/deployables', { token: as, body: { host: `${HOME}/batch-host`, source, deployables } });
    const packageNames = async () => Object.keys(await packagesOf(host)).sort();

    expect((await put('git', [entry('b1')], await world.tokenFor('nobody', []))).status).toBe(403);
    expect((await put('git', [entry('b1'), entry('b2'), entry('empty', {})])).status).toBe(202);
    expect((await put('helm', [entry('b3'), entry('b1')])).body.items.map(({ result }) => result)).toEqual([
      'created',
      'failed',
    ]);
    await becomes(packageNames, ['b1', 'b2', 'b3']);
    expect((await get(configMap('b3'))).metadata.annotations[names.SYNC_SOURCE]).toBe(`helm-${HOME}/batch-host`);

    const answer = await put('git', [entry('b1', { tempalte: {} })]);
    expect([answer.status, answer.body.items.map(({ result }) => result)]).toEqual([422, ['failed', 'deregistered']]);
    await becomes(packageNames, ['b1', 'b3']);
    await world.rest('DELETE', `/v1/deployables?host=${HOME}/batch-host&source=helm`, { token });
    await eventually(async () =>
      expect(await Promise.all(['b1', 'b2', 'b3'].map(dataOf))).toEqual([{ a: '1' }, undefined, undefined]),
    );
  });
});
