import { ClusterManagementAddOn } from '../../../activities/observability/kinds.ts';
import { ManagedCluster, ManifestWork } from '../../../activities/shared/ocm.ts';
import { StateStore } from '../../../activities/shared/state-store.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { Deployment, Namespace, Role } from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { isDeleting } from '../../../kube/objects.ts';
import { startFaultProxy } from '../../../sandbox/fault-proxy.ts';
import {
  OBSERVABILITY_CRDS,
  SAMPLE_SETTINGS,
  standInForObservabilityAgent,
  supplyObservabilityInputs,
} from '../../../sandbox/stand-ins/observability.ts';
import { eventually } from '../../support/eventually.js';
import { importConfig } from '../../support/import.js';
import {
  addOnOf,
  AGENT,
  bindingsOf,
  FINALIZER,
  footprintOf,
  GLOBAL,
  helpersFor,
  HUB,
  HUB_AGENT,
  idOf,
  OPENSHIFT,
  OWNER,
  resourceOf,
  SETTINGS,
  SPOKE,
  workOf,
} from '../../support/observability.js';
import { useWorld } from '../../support/world.js';

const DEFINITION = ClusterManagementAddOn.named('observability-controller');
const WAITING = { phase: 'Removing', step: 'Waiting for the agent to clean up' };

let proxy;
const world = useWorld({ crds: OBSERVABILITY_CRDS, clusters: { east: {} } }, async () => {
  await supplyObservabilityInputs(world.hub);
  proxy = await startFaultProxy(
    world.hubCluster,
    await world.hubCluster.endpointFor('fleetwright', ['system:masters']),
  );
  world.sandbox.own(proxy.stop);
  await run({ ...importConfig(world), observability: {} });
});
const { addCluster, enableMetrics, existing, holdFinalizer, label, manifestsOf, ownedObjects, place, remove } =
  helpersFor(world);

const run = async (config) =>
  world.run(config, {
    env: { KUBECONFIG: await world.file(renderKubeconfig({ ...proxy.endpoint, token: 'unused' })) },
  });
const release = (name, finalizer = FINALIZER) =>
  editMetadata(world.hub, resourceOf(name), { removeFinalizers: [finalizer] });
const gone = (references) => eventually(async () => expect(await existing(references)).toEqual([]));
const closed = (id) =>
  eventually(async () =>
    expect((await world.temporal.workflow.getHandle(id).describe()).status.name).toBe('COMPLETED'),
  );

async function join(name, options) {
  const cluster = await world.addJoinedCluster(name, { labels: OPENSHIFT, ...options });
  await world.reach(idOf(name), { phase: 'Placed' });
  return cluster;
}

test('the agent keeps its work and access until it has cleaned up; then all goes, and resume brings it back', async () => {
  await join('patient');
  await holdFinalizer('patient');

  await world.signalWorkflow(idOf('patient'), 'detach');

  await world.reach(idOf('patient'), WAITING);
  expect((await manifestsOf('patient')).map(({ kind }) => kind)).not.toContain('ObservabilityAddon');
  expect(await manifestsOf('patient')).toHaveLength(13);
  expect(await existing(footprintOf('patient'))).toHaveLength(5);
  await release('patient');
  await world.reach(idOf('patient'), { health: 'Finished', phase: 'Detached' });
  expect(await existing(footprintOf('patient'))).toEqual([]);

  expect(await world.cli('resume', idOf('patient'))).toMatchObject({ code: 0 });
  await world.reach(idOf('patient'), { phase: 'Placed' });
});

test("force skips the wait for the agent, but not anyone else's finalizer", async () => {
  await holdFinalizer('patient');
  await holdFinalizer('patient', 'example.com/audit');

  await world.signalWorkflow(idOf('patient'), 'detach', { force: true });

  await world.reach(idOf('patient'), {
    cause: 'Waiting for a finalizer',
    message: expect.stringContaining('Held by example.com/audit.'),
  });
  await release('patient', 'example.com/audit');
  await world.reach(idOf('patient'), { phase: 'Detached', facts: { leftBehind: expect.any(String) } });
});

test('an add-on that a user made keeps its spec, and outlasts the removal', async () => {
  await addCluster('prepared', {});
  await world.hub.create({ ...addOnOf('prepared'), spec: { installNamespace: 'elsewhere' } });
  await label('prepared', OPENSHIFT);
  await world.reach(idOf('prepared'), { phase: 'Placed' });

  await label('prepared', { observability: 'disabled' });

  await world.reach(idOf('prepared'), {
    phase: 'Disabled',
    facts: { notOursToRemove: ['ManagedClusterAddOn prepared/observability-controller'] },
  });
  expect(await existing(footprintOf('prepared'))).toHaveLength(1);
  expect((await world.hub.get(addOnOf('prepared'))).spec.installNamespace).toBe('elsewhere');
});

test("a cluster's detach is not held up by postpone-delete, gets nothing new meanwhile, and closes the workflow", async () => {
  const { client } = world.clusters.east;
  await join('east', { target: world.clusters.east });
  const agent = new AbortController();
  standInForObservabilityAgent(world.hub, 'east', client, agent.signal);
  await world.reach(idOf('east'), { health: 'Ready' });
  expect(await client.get(Deployment.named(AGENT, SPOKE))).toBeDefined();
  agent.abort();

  const writes = await world.writesDuring(async () => {
    await world.signalWorkflow('import:east', 'detach');
    await world.reach(idOf('east'), WAITING);
    await world.reach('import:east', { cause: 'Deletion postponed' });
    await world.hub.patch(SETTINGS, { spec: { observabilityAddonSpec: { interval: 45 } } });
    await world.pass(GLOBAL);
    await world.pass(idOf('east'));
    standInForObservabilityAgent(world.hub, 'east', client, world.signal);
    await world.reach('import:east', { phase: 'Detached' });
    await closed(idOf('east'));
  });

  expect(writes.filter((write) => /^create (?!events)\S+ (east\/|\/east-)/.test(write))).toEqual([]);
  expect(await existing(footprintOf('east'))).toEqual([]);
  expect(await client.get(Namespace.named(SPOKE))).toBeUndefined();
});

test('failed reads delete nothing', async () => {
  await place('steady');

  const writes = await world.writesDuring(async () => {
    for (const [status, resource] of [
      [403, 'multiclusterobservabilities'],
      [500, 'managedclusters/steady'],
    ]) {
      proxy.fault = ({ url }) => (url.includes(resource) && !url.includes('watch=') ? { status } : undefined);
      await world.signalWorkflow(idOf('steady'), 'wake');
      await world.reach(idOf('steady'), {
        health: 'Stuck',
        cause: status === 403 ? 'Permission denied' : 'API server error',
      });
    }
    proxy.fault = undefined;
    await world.signalWorkflow(idOf('steady'), 'wake');
    await world.reach(idOf('steady'), { phase: 'Placed' });
  });

  expect(writes).toEqual([]);
});

test('stale objects are swept, and objects without the owner label are not', async () => {
  const owned = (reference, fields) =>
    world.hub.create({ ...reference, metadata: { ...reference.metadata, labels: OWNER }, ...fields });
  for (const name of ['vanished', 'lonely']) await world.hub.create(Namespace.named(name));
  await addCluster('local-cluster');
  const foreign = await world.hub.create({ ...ManifestWork.named('theirs', 'vanished'), spec: {} });

  const stale = await Promise.all([
    owned(workOf('vanished'), { spec: {} }),
    owned(addOnOf('vanished'), { spec: {} }),
    owned({ ...resourceOf('lonely'), metadata: { ...resourceOf('lonely').metadata, finalizers: [FINALIZER] } }),
    owned(resourceOf('local-cluster')),
    owned(ManifestWork.named('endpoint-observability-work', 'steady'), { spec: {} }),
    owned(Role.named('endpoint-observability-role', 'steady')),
  ]);

  await gone(stale);
  expect(await existing([foreign, ...footprintOf('steady')])).toHaveLength(6);
  expect(await existing(footprintOf('local-cluster'))).toEqual([]);
});

test('disabling metrics leaves no owned object behind, and the roles outlast the last agent', async () => {
  await holdFinalizer('steady');

  await enableMetrics(false);

  await world.reach(idOf('steady'), WAITING);
  await world.reach(GLOBAL, { phase: 'Removing', blockedBy: 'ManifestWork steady/steady-observability' });
  expect(await ownedObjects()).toContain('ClusterRole endpoint-observability-res-role');
  await release('steady');
  await world.reach(GLOBAL, { phase: 'Off' });
  await world.reach(HUB_AGENT, { phase: 'Disabled' });
  await eventually(async () => expect(await ownedObjects()).toEqual([]));
  expect(await world.hub.get(DEFINITION)).toBeUndefined();
  expect(await new StateStore(world.hub, 'fleetwright').keys('observability')).toEqual([]);

  await enableMetrics(true);
  await world.reach(idOf('steady'), { phase: 'Placed' });
});

test("the global objects wait for a paused hub, and the definition stays while it owns a user's add-on", async () => {
  await world.reach(HUB_AGENT, { phase: 'Placed' });
  const { apiVersion, kind, metadata } = await world.hub.get(DEFINITION);
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  await world.hub.patch(addOnOf('prepared'), { metadata: { ownerReferences } });
  await world.signalWorkflow(HUB_AGENT, 'pause');
  await world.reach(HUB_AGENT, { health: 'Paused' });

  await enableMetrics(false);

  await world.reach(GLOBAL, { phase: 'Removing', blockedBy: `ClusterRoleBinding ${bindingsOf(HUB)[0].metadata.name}` });
  await world.signalWorkflow(HUB_AGENT, 'resume');
  await world.reach(GLOBAL, { phase: 'Off' });
  expect(await existing([DEFINITION, addOnOf('prepared')])).toHaveLength(2);
  await remove(addOnOf('prepared'));
  await gone([DEFINITION]);

  await enableMetrics(true);
  for (const id of [idOf('steady'), HUB_AGENT]) await world.reach(id, { phase: 'Placed' });
});

describe('after downtime', () => {
  beforeAll(async () => {
    await place('restored');
    await holdFinalizer('steady');
    await world.service.stop();

    const backup = await Promise.all(footprintOf('restored').map((reference) => world.hub.get(reference)));
    await remove(SETTINGS);
    for (const object of backup) {
      await world.hub.delete(object);
      await world.hub.create({
        ...object,
        metadata: { ...object.metadata, uid: undefined, resourceVersion: undefined },
      });
    }
    await run({ observability: { cleanupTimeout: '2s' } });
  });

  test('a deleted MultiClusterObservability is cleaned up after, with a deadline for a silent agent', async () => {
    await gone(footprintOf('steady'));

    await world.reach(idOf('steady'), { phase: 'Disabled', facts: { leftBehind: expect.any(String) } });
    await world.reach(HUB_AGENT, { phase: 'Disabled' });
  });

  test('objects that came from a backup wait for the rest of it, and are then adopted', async () => {
    await world.reach(idOf('restored'), { cause: 'Restore in progress' });
    const { uid } = (await world.hub.get(workOf('restored'))).metadata;

    await world.hub.create(SAMPLE_SETTINGS);

    await world.reach(idOf('restored'), { phase: 'Placed' });
    const work = await world.hub.get(workOf('restored'));
    expect([work.metadata.uid, isDeleting(work)]).toEqual([uid, false]);
  });

  test('deleting a ManagedCluster removes its objects, cluster-scoped ones included', async () => {
    await remove(ManagedCluster.named('restored'));

    await gone(footprintOf('restored'));
    await closed(idOf('restored'));
  });
});
