import { ClusterDeployment, Klusterlet } from '../../../activities/import/kinds.ts';
import {
  agentBindingsOf,
  bootstrapAccountOf,
  bootstrapRoleOf,
  klusterletWorkOf,
} from '../../../activities/import/names.ts';
import {
  KEEP_ON_DETACH_LABEL,
  ManagedCluster,
  ManagedClusterAddOn,
  ManifestWork,
} from '../../../activities/shared/ocm.ts';
import { isApplied } from '../../../activities/shared/works.ts';
import { setConditions } from '../../../kube/conditions.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { ConfigMap, Event, Namespace, Pod, Secret } from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { isDeleting } from '../../../kube/objects.ts';
import { auditedRequests } from '../../../sandbox/audit.ts';
import { KlusterletStandIn } from '../../../sandbox/stand-ins/klusterlet.ts';
import { leaseOf } from '../../../sandbox/stand-ins/registration-hub.ts';
import { registerCluster } from '../../../starters/operations/register-cluster.ts';
import { eventually } from '../../support/eventually.js';
import { addCluster, clusterOn, importConditionOf, importConfig, IMPORTED } from '../../support/import.js';
import { useWorld } from '../../support/world.js';

const POSTPONE = 'open-cluster-management/postpone-delete';
const DETACHED = { health: 'Finished', phase: 'Detached' };
const klusterlet = Klusterlet.named('klusterlet');

let east, agent;
const world = useWorld({ clusters: { east: {} } }, async () => {
  east = world.clusters.east;
  await world.run(importConfig(world, { postponeDelete: '1h' }));
});

// Every test imports the one managed cluster anew, under a name of its own.
afterEach(async () => {
  agent?.stop();
  world.registrationHub.resourceCleanup = true;
  const left = await east.client.get(klusterlet);
  if (left) await east.client.delete(await east.client.patch(klusterlet, { metadata: { finalizers: null } }));
});

async function importedCluster(name) {
  const annotations = { 'import.open-cluster-management.io/klusterlet-namespace': `open-cluster-management-${name}` };
  await world.hub.create({
    ...ManagedCluster.named(name, undefined, { annotations }),
    spec: { hubAcceptsClient: false },
  });
  await registerCluster(world.hub, { name, kubeconfig: renderKubeconfig(east.endpoint) });
  agent = new KlusterletStandIn(east).start();
  await world.reach(`import:${name}`, IMPORTED);
}

/** A cluster with a namespace of Fleetwright's making, and no agent. */
async function registeredCluster(name) {
  await registerCluster(world.hub, { name });
  await world.reach(`import:${name}`, { phase: 'Waiting' });
}

const payloadOf = (cluster, name) => ConfigMap.named(`${cluster}-${name}`, 'default');

async function deliver(cluster, name, metadata) {
  const work = await world.hub.create({
    ...ManifestWork.named(name, cluster, metadata),
    spec: { workload: { manifests: [payloadOf(cluster, name)] } },
  });
  await eventually(async () => expect(isApplied(await world.hub.get(work))).toBe(true));
  return work;
}

const addAddOn = (cluster, finalizers) =>
  world.hub.create({ ...ManagedClusterAddOn.named('search', cluster, { finalizers }), spec: {} });
const exists = async (client, reference) =>
  (await client.get(reference).then((live) => live && !isDeleting(live))) === true;
const goesOffline = (name) =>
  setConditions(world.hub, ManagedCluster.named(name), {
    type: 'ManagedClusterConditionAvailable',
    status: 'Unknown',
    reason: 'LeaseExpired',
    message: '',
  });

async function expectGoneFromHub(name) {
  await eventually(async () => expect(await clusterOn(world, name)).toBeUndefined());
  for (const reference of [
    Namespace.named(name),
    bootstrapAccountOf(name),
    bootstrapRoleOf(name),
    ...agentBindingsOf(name),
  ]) {
    expect([reference, await exists(world.hub, reference)]).toEqual([reference, false]);
  }
}

describe.each([true, false])("with OCM's own cleanup %s", (resourceCleanup) => {
  test('a requested detach goes in order, honours the window and a pause, and deletes the ManagedCluster last', async () => {
    world.registrationHub.resourceCleanup = resourceCleanup;
    const name = `asked-${resourceCleanup}`;
    const id = `import:${name}`;
    await importedCluster(name);
    const addOn = await addAddOn(name, ['example.com/hold']);
    const plain = await deliver(name, 'plain');
    const postponed = await deliver(name, 'postponed', { annotations: { [POSTPONE]: '' } });
    const late = await deliver(name, 'late', { annotations: { 'open-cluster-management.io/cleanup-priority': '50' } });
    const kept = await deliver(name, 'kept', { labels: { [KEEP_ON_DETACH_LABEL]: 'true' } });
    const neverApplies = ConfigMap.named('lost', 'no-such-namespace');
    await world.hub.patch(ManifestWork.named('kept', name), {
      spec: { workload: { manifests: [...kept.spec.workload.manifests, neverApplies] } },
    });

    await world.signalWorkflow(id, 'detach');

    await world.reach(id, {
      phase: 'Detaching',
      blockedBy: `ManagedClusterAddOn ${name}/search`,
      message: expect.stringContaining('example.com/hold'),
    });
    expect(await importConditionOf(world, name)).toMatchObject({ reason: 'ManagedClusterDetaching' });
    expect((await clusterOn(world, name)).spec.taints).toMatchObject([
      { key: 'fleetwright.io/detaching', effect: 'NoSelect' },
    ]);
    expect(await exists(world.hub, plain)).toBe(true);

    await editMetadata(world.hub, addOn, { removeFinalizers: ['example.com/hold'] });
    await world.reach(id, { cause: 'Deletion postponed', blockedBy: `ManifestWork ${name}/postponed` });
    expect(await east.client.get(payloadOf(name, 'plain'))).toBeUndefined();
    for (const reference of [late, klusterletWorkOf(name), ManagedCluster.named(name)])
      expect(await exists(world.hub, reference)).toBe(true);

    await world.cli('pause', name);
    await world.annotate(postponed, { [POSTPONE]: null });
    await world.pass(id);
    expect(await exists(world.hub, postponed)).toBe(true);

    await world.annotate(ManagedCluster.named(name), { 'fleetwright.io/paused': null });
    await world.reach(id, { ...DETACHED, facts: { leftBehind: [] } });
    await expectGoneFromHub(name);
    await eventually(async () => expect(await east.client.get(klusterlet)).toBeUndefined());
    expect(await east.client.get(payloadOf(name, 'late'))).toBeUndefined();
    expect(await east.client.get(payloadOf(name, 'kept'))).toBeDefined();
  });

  test('deleting the ManagedCluster detaches it', async () => {
    world.registrationHub.resourceCleanup = resourceCleanup;
    const name = `deleted-${resourceCleanup}`;
    await importedCluster(name);
    await addAddOn(name);
    await deliver(name, 'plain');

    await world.hub.delete(await clusterOn(world, name));

    await world.reach(`import:${name}`, DETACHED);
    await expectGoneFromHub(name);
    await eventually(async () => expect(await east.client.get(klusterlet)).toBeUndefined());
    expect(await east.client.get(payloadOf(name, 'plain'))).toBeUndefined();
  });
});

test('--purge also removes the objects that would be kept', async () => {
  await importedCluster('purged');
  await deliver('purged', 'kept', { labels: { [KEEP_ON_DETACH_LABEL]: 'true' } });

  expect(await world.cli('detach', 'purged', '--purge', '--wait')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Detached'),
  });
  expect(await east.client.get(payloadOf('purged', 'kept'))).toBeUndefined();
});

test('a stopped cluster is reported unreachable; force then finishes, revokes its access and lists what remains', async () => {
  await importedCluster('stopped');
  for (const name of ['a', 'b', 'c']) await deliver('stopped', name);
  const asAgent = world.connect(agent.identity);
  expect(await asAgent.list(ManifestWork, { namespace: 'stopped' })).toHaveLength(5);
  agent.stop();
  // Two leases missed, but not yet the five after which OCM calls a cluster offline.
  const renewTime = new Date(Date.now() - 150_000).toISOString().replace('Z', '000Z');
  await world.hub.patch(leaseOf('stopped'), { spec: { renewTime } });

  await world.cli('detach', 'stopped');
  await world.reach('import:stopped', {
    health: 'Stuck',
    cause: 'Cluster unreachable',
    nextAction: expect.stringContaining('--force'),
  });
  await addAddOn('stopped', ['example.com/hold']);
  const { code, stdout } = await world.cli('detach', 'stopped', '--force', '--wait', '-o', 'json');

  expect(code).toBe(0);
  const { facts } = JSON.parse(stdout);
  expect(facts).toMatchObject({ requestedBy: 'admin', forcedBecause: 'force was asked for' });
  for (const text of ['ConfigMap default/stopped-a', 'stopped-b', 'stopped-c', 'The klusterlet', 'example.com/hold'])
    expect(facts.leftBehind.join()).toContain(text);
  await expectGoneFromHub('stopped');
  await expect(asAgent.list(ManifestWork, { namespace: 'stopped' })).rejects.toMatchObject({ status: 403 });
  expect(await exists(east.client, klusterlet)).toBe(true);
  expect((await world.hub.list(Event)).map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/at the request of admin.*stopped-a/),
  );
  expect(
    await world.hub.list(Secret, { namespace: 'fleetwright', labelSelector: 'fleetwright.io/state=detach' }),
  ).toEqual([]);
});

test("an offline cluster is forced by itself, but someone else's finalizer is named and awaited", async () => {
  await importedCluster('offline');
  await deliver('offline', 'postponed', { annotations: { [POSTPONE]: '' } });
  const addOn = await addAddOn('offline', ['example.com/backup', 'addon.open-cluster-management.io/addon-pre-delete']);
  agent.stop();
  await goesOffline('offline');

  await world.signalWorkflow('import:offline', 'detach');

  await world.reach('import:offline', {
    blockedBy: 'ManagedClusterAddOn offline/search',
    message: expect.stringMatching(/^Held by example.com\/backup since/),
  });
  expect(await importConditionOf(world, 'offline')).toMatchObject({ reason: 'ManagedClusterForceDetaching' });
  expect(await world.hub.list(ManifestWork, { namespace: 'offline' })).toEqual([]);

  await editMetadata(world.hub, addOn, { removeFinalizers: ['example.com/backup'] });
  await world.reach('import:offline', {
    ...DETACHED,
    facts: { leftBehind: expect.arrayContaining([expect.stringContaining('offline-postponed')]) },
  });
  await expectGoneFromHub('offline');
});

describe('the hub namespace is kept', () => {
  const pod = (name, namespace) => ({
    ...Pod.named(name, namespace),
    spec: { containers: [{ name: 'main', image: 'example.com/image' }] },
  });
  test.each([
    [
      'hive',
      'holds ClusterDeployment',
      (name) =>
        world.hub.create({
          ...ClusterDeployment.named('other', name),
          spec: { baseDomain: 'a', clusterName: 'a', platform: {} },
        }),
    ],
    ['busy', 'holds Pod', (name) => world.hub.create(pod('job', name))],
    [
      'retained',
      'retain-namespace',
      (name) => world.annotate(Namespace.named(name), { 'open-cluster-management.io/retain-namespace': '' }),
    ],
    [
      'inherited',
      'did not create it for this cluster',
      (name) => world.annotate(Namespace.named(name), { 'fleetwright.io/created-for': 'an-earlier-uid' }),
    ],
  ])('(%s) when it %s', async (name, reason, occupy) => {
    await registeredCluster(name);
    const occupant = await occupy(name);

    await world.signalWorkflow(`import:${name}`, 'detach');

    await world.reach(`import:${name}`, { ...DETACHED, facts: { namespaceKept: expect.stringContaining(reason) } });
    expect([await exists(world.hub, Namespace.named(name)), await exists(world.hub, occupant)]).toEqual([true, true]);
    expect(await clusterOn(world, name)).toBeUndefined();
  });

  test("when it was there first, whatever OCM's labels say", async () => {
    await addCluster(world, 'shared');
    await world.reach('import:shared', { phase: 'Waiting' });
    await world.hub.delete(await clusterOn(world, 'shared'));

    await world.reach('import:shared', DETACHED);
    expect(await exists(world.hub, Namespace.named('shared'))).toBe(true);
  });

  test('but not for a hook pod that is not running', async () => {
    await registeredCluster('hooked');
    await world.hub.create(pod('curator-job-1', 'hooked'));
    await world.signalWorkflow('import:hooked', 'detach');

    await world.reach('import:hooked', DETACHED);
    await expectGoneFromHub('hooked');
  });
});

test('what a vanished cluster left is cleaned up, and a new cluster of its name starts afresh', async () => {
  await world.hub.create(Namespace.named('vanished'));
  await registeredCluster('vanished');
  const work = await world.hub.create({ ...ManifestWork.named('left', 'vanished'), spec: {} });
  const { uid } = (await world.hub.get(bootstrapAccountOf('vanished'))).metadata;
  const addOn = await addAddOn('vanished', ['example.com/hold']);
  await world.hub.delete(await clusterOn(world, 'vanished'));
  await world.reach('import:vanished', { cause: 'Waiting for a finalizer' });
  await world.hub.patch(ManagedCluster.named('vanished'), { metadata: { finalizers: null } });
  await eventually(async () => expect(await world.hub.get(bootstrapAccountOf('vanished'))).toBeUndefined());
  await editMetadata(world.hub, addOn, { removeFinalizers: ['example.com/hold'] });
  await world.reach('import:vanished', DETACHED);
  expect(await world.hub.get(work)).toBeUndefined();

  await registeredCluster('vanished');
  expect((await world.hub.get(bootstrapAccountOf('vanished'))).metadata.uid).not.toBe(uid);
});

test('a cluster that vanishes under a pause is not cleaned up after', async () => {
  await registeredCluster('migrated');
  const work = await world.hub.create({ ...ManifestWork.named('stays', 'migrated'), spec: {} });
  await world.cli('pause', 'migrated');
  world.registrationHub.resourceCleanup = false;
  await world.hub.patch(ManagedCluster.named('migrated'), {
    metadata: { finalizers: null },
    spec: { hubAcceptsClient: false },
  });
  await world.hub.delete(await clusterOn(world, 'migrated'));

  await world.reach('import:migrated', { phase: 'Gone' });
  expect([await exists(world.hub, work), await exists(world.hub, Namespace.named('migrated'))]).toEqual([true, true]);
});

test('a namespace whose cluster was never seen is left alone, as after a partial restore', async () => {
  await world.hub.create(
    Namespace.named('restoring', undefined, { annotations: { 'fleetwright.io/created-for': 'a-uid' } }),
  );
  const work = await world.hub.create({ ...ManifestWork.named('restored', 'restoring'), spec: {} });
  const token = await world.tokenFor('starter', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);

  await world.rest('POST', '/v1/workflows', { token, body: { id: 'import:restoring' } });

  await world.reach('import:restoring', { phase: 'Gone' });
  expect(await exists(world.hub, work)).toBe(true);
});

test('the window counts from the stored start of the detach, though the worker is killed inside it', async () => {
  await registeredCluster('windowed');
  const work = await world.hub.create({
    ...ManifestWork.named('slow', 'windowed', { annotations: { [POSTPONE]: '' } }),
    spec: {},
  });
  await world.signalWorkflow('import:windowed', 'detach');
  await world.reach('import:windowed', { cause: 'Deletion postponed' });
  const startedAt = Date.parse(
    JSON.parse((await clusterOn(world, 'windowed')).metadata.annotations['fleetwright.io/detach']).at,
  );

  await world.service.stop('SIGKILL');
  await world.run(importConfig(world, { postponeDelete: '25s' }));

  const endsAt = startedAt + 25_000;
  await eventually(async () => expect(await world.hub.get(work)).toBeUndefined());
  await eventually(async () => {
    const deletion = (await auditedRequests(world.hubCluster)).find(
      ({ verb, objectRef }) => verb === 'delete' && objectRef.name === 'slow',
    );
    expect(Date.parse(deletion.requestReceivedTimestamp)).toBeGreaterThanOrEqual(endsAt);
  });
  await world.reach('import:windowed', DETACHED);
  expect(await world.everythingRecorded()).toContain(`"postponeUntil\\":${endsAt}`);
});
