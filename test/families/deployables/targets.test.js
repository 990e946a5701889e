import { Placement, PlacementDecision, PlacementRule } from '../../../activities/deployables/kinds.ts';
import * as names from '../../../activities/deployables/names.ts';
import { ManagedCluster } from '../../../activities/shared/ocm.ts';
import { DETACH_ANNOTATION, PAUSED_ANNOTATION } from '../../../activities/shared/requests.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { startFaultProxy } from '../../../sandbox/fault-proxy.ts';
import * as d from '../../support/deployables.js';
import { becomes, configMap, Deployable, HOME, idOf, on, where } from '../../support/deployables.js';
import { eventually } from '../../support/eventually.js';
import { useWorld } from '../../support/world.js';

const clusterSelector = { matchExpressions: [{ key: 'not-ours', operator: 'DoesNotExist' }] };
let proxy, fleet;

async function run(removalGrace) {
  await world.service?.stop();
  const kubeconfig = await world.file(renderKubeconfig({ ...proxy.endpoint, token: 'unused' }));
  await world.run({ clusterSelector, deployables: { removalGrace } }, { env: { KUBECONFIG: kubeconfig } });
}

const world = useWorld({ crds: d.DEPLOYABLE_CRDS, hub: { controllers: false }, standIns: false }, async () => {
  proxy = await startFaultProxy(
    world.hubCluster,
    await world.hubCluster.endpointFor('fleetwright', ['system:masters']),
  );
  world.sandbox.own(proxy.stop);
  fleet = await d.addSilentClusters(world, 'c', 150, { fleet: 'all' });
  await Promise.all(
    fleet
      .slice(0, 50)
      .map((name, index) =>
        label(name, { fifty: 'yes', twenty: index < 20 ? 'yes' : null, two: index < 2 ? 'yes' : null }),
      ),
  );
  await run('0s');
});

const label = (name, labels) => editMetadata(world.hub, ManagedCluster.named(name), { labels });
const STARTED = { phase: 'RollingOut' };
const place = (name, placement, expected = STARTED, rest = {}) =>
  d.deploy(world, name, { template: configMap(name, { v: '1' }), placement, ...rest }, {}, expected);
const reached = (name) => d.clustersWith(world, name);
const uidsOf = async (name) => (await d.worksOf(world, name)).map(({ metadata }) => metadata.uid);
const manifestsOn = async (name, cluster) =>
  (await d.worksOf(world, name)).find(({ metadata }) => metadata.namespace === cluster)?.spec.workload.manifests;
const setStatus = (reference, status) => world.hub.patch(reference, { status }, { subresource: 'status' });
const decisions = (clusters) => ({ decisions: clusters.map((clusterName) => ({ clusterName, reason: '' })) });

describe('selecting', () => {
  test("is not woken by a cluster's first heartbeat", async () => {
    await place('undisturbed', on('c-140'));
    const heartbeat = () => setStatus(ManagedCluster.named('c-140'), { allocatable: { memory: '1Gi' } });

    expect(await world.wokenBy([idOf('undisturbed')], heartbeat)).toEqual([]);
  });

  test('follows clusters as they come to match and cease to, and never leaves clusterSelector', async () => {
    await label('c-102', { late: 'yes', 'not-ours': 'yes' });
    await place('follow', where({ late: 'yes' }), { step: 'No cluster is selected' });

    await label('c-100', { late: 'yes' });
    await label('c-101', { late: 'yes' });
    await becomes(() => reached('follow'), ['c-100', 'c-101']);
    await label('c-100', { late: null });
    await becomes(() => reached('follow'), ['c-101']);
    await label('c-102', { late: null, 'not-ours': null });
  });

  test('a list of clusters goes by their name label and comes before a selector; an empty placement names none', async () => {
    await label('c-103', { name: 'alias' });
    await place('listed', { ...on('alias', 'c-104'), clusterSelector: {} });
    await place('nowhere', { local: true }, { phase: 'Idle' });

    expect([await reached('listed'), await reached('nowhere')]).toEqual([['c-103', 'c-104'], []]);
  });

  test('a PlacementRule decides, and one that is missing or of an unknown kind removes nothing', async () => {
    const rule = await world.hub.create({ ...PlacementRule.named('rule', HOME), spec: {} });
    await place('ruled', { placementRef: { name: 'rule' }, ...on('c-000') }, { cause: 'Placement undecided' });
    await setStatus(rule, { decisions: [{ clusterName: 'c-110', clusterNamespace: 'c-110' }] });
    await becomes(() => reached('ruled'), ['c-110']);

    await world.hub.delete(rule);
    await d.settle(world, 'ruled', { cause: 'Placement missing' });
    await place('ruled', { placementRef: { name: 'rule', kind: 'Policy' } }, { cause: 'Invalid Deployable' });

    expect(await d.statusOn(world, 'ruled')).toMatchObject({
      phase: 'Failed',
      reason: expect.stringContaining('not Policy'),
    });
    expect(await reached('ruled')).toEqual(['c-110']);
  });

  test('an override that cannot be set fails its cluster alone', async () => {
    const overrides = [
      { clusterName: 'c-001', clusterOverrides: [{ path: 'data', value: { own: 'yes' } }] },
      { clusterName: 'c-002', clusterOverrides: [{ path: 'data.v.deeper', value: 'x' }] },
    ];
    await place('overridden', on('c-000', 'c-001', 'c-002'), { cause: 'Cluster failed' }, { overrides });

    const data = await Promise.all(
      fleet.slice(0, 3).map(async (name) => (await manifestsOn('overridden', name))?.[0].data),
    );
    expect(data).toEqual([{ v: '1' }, { own: 'yes' }, undefined]);
    expect(await d.statusOn(world, 'overridden')).toMatchObject({
      phase: 'Propagated',
      targetClusters: { 'c-002': { phase: 'Failed', reason: expect.stringContaining('data.v.deeper') } },
    });
  });

  test('dependencies travel along and are followed; cycles and other namespaces are refused', async () => {
    await d.publish(world, 'base', { template: configMap('base', { v: '1' }) });
    await place('top', on('c-000'), STARTED, { dependencies: [{ name: 'base', labels: { via: 'top' } }] });
    await d.publish(world, 'base', { template: configMap('base', { v: '2' }) });
    await eventually(async () =>
      expect((await manifestsOn('top', 'c-000'))[1]).toMatchObject({
        metadata: { labels: { via: 'top' } },
        data: { v: '2' },
      }),
    );

    await d.publish(world, 'base', { template: configMap('base'), dependencies: [{ name: 'top' }] });
    await d.settle(world, 'top', { message: 'the dependencies form a cycle: top -> base -> top' });
    await place(
      'top',
      on('c-000'),
      { message: expect.stringContaining('another namespace') },
      { dependencies: [{ name: 'base', namespace: 'c-000' }] },
    );
    expect(await manifestsOn('top', 'c-000')).toHaveLength(2);
  });

  test("a detaching cluster's work is neither updated nor deleted", async () => {
    await Promise.all(['c-120', 'c-121'].map((name) => label(name, { leaving: 'yes' })));
    await place('leaver', where({ leaving: 'yes' }));
    const [before] = await d.worksOf(world, 'leaver');

    await world.annotate(ManagedCluster.named('c-120'), { [DETACH_ANNOTATION]: 'true' });
    await label('c-120', { leaving: null });
    await d.undeploy(world, 'leaver');

    expect(await d.worksOf(world, 'leaver')).toEqual([before]);
    await world.annotate(ManagedCluster.named('c-120'), { [DETACH_ANNOTATION]: null });
  });
});

test('a rollout is halted by a cluster whose work is refused', async () => {
  proxy.fault = ({ method, url }) =>
    method !== 'GET' && url.includes('/c-140/manifestworks') ? { status: 403 } : undefined;
  const annotations = d.staged({ stages: [{ name: 'all' }], progressDeadline: '1s' });
  const spec = { template: configMap('unwritable'), placement: on('c-140') };

  const { message } = await d.deploy(world, 'unwritable', spec, { annotations }, { phase: 'Halted' });

  proxy.fault = undefined;
  expect(message).toContain('c-140: its works could not be written');
});

describe('the deletion brake', () => {
  test('a cluster list that fails, is refused or breaks off deletes nothing, and recovery writes nothing', async () => {
    await place('steady', where({ twenty: 'yes' }));
    const firstPage = { items: [await world.hub.get(ManagedCluster.named('c-000'))], metadata: { continue: 'more' } };
    const faults = [
      ['API server error', () => ({ status: 500 })],
      ['Permission denied', () => ({ status: 403 })],
      ['History expired', (url) => (url.includes('continue=') ? { status: 410 } : { status: 200, body: firstPage })],
    ];

    const writes = await world.writesDuring(async () => {
      for (const [cause, answer] of faults) {
        proxy.fault = ({ url }) => (/managedclusters\?labelSelector=twenty/.test(url) ? answer(url) : undefined);
        await world.signalWorkflow(idOf('steady'), 'wake');
        await world.reach(idOf('steady'), { cause, facts: { ready: '0/20', staleSince: expect.any(String) } });
      }
      proxy.fault = undefined;
      await world.signalWorkflow(idOf('steady'), 'wake');
      expect((await world.reach(idOf('steady'), STARTED)).facts.staleSince).toBeUndefined();
    });

    expect(writes).toEqual([]);
    expect(await reached('steady')).toHaveLength(20);
  });

  test('removals that trickle in are counted together', async () => {
    for (const name of fleet.slice(15, 20)) await label(name, { twenty: null });
    await becomes(async () => (await reached('steady')).length, 15);

    await label('c-014', { twenty: null });

    await world.reach(idOf('steady'), { phase: 'RemovalHeld', facts: { heldRemovals: ['c-014'] } });
    expect(await reached('steady')).toHaveLength(15);
  });

  test('a mistyped selector is held and a revert cancels it; deleting the Deployable meets the same brake', async () => {
    await place('wide', where({ fifty: 'yes' }));
    const uids = await uidsOf('wide');

    const mistake = await place('wide', where({ two: 'yes' }), { phase: 'RemovalHeld' });
    expect((await d.statusOn(world, 'wide')).resourceStatus.heldRemovals.clusters).toEqual(fleet.slice(2, 50));
    await place('wide', where({ fifty: 'yes' }));
    expect(await uidsOf('wide')).toEqual(uids);

    const unasked = await world.cli('delete', idOf('wide'));
    expect(unasked).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Removed from 50 clusters.*held until.*--yes/s),
    });
    const { stdout } = await world.cli('delete', idOf('wide'), '--yes');
    const [command, removal] = /fleetwright approve \S+ (\S+)/.exec(stdout);
    expect(await d.eventsOf(world, 'wide')).toContainEqual(expect.stringContaining(command));
    expect((await world.cli('approve', idOf('wide'), mistake.facts.removal)).stderr).toContain(
      `what can be approved is ${removal}`,
    );
    expect(await uidsOf('wide')).toEqual(uids);

    expect((await world.cli('approve', idOf('wide'), removal)).stdout).toContain('50 clusters');
    await world.reach(idOf('wide'), { phase: 'Deleted' });
    expect([await reached('wide'), await world.hub.get(Deployable.named('wide', HOME))]).toEqual([[], undefined]);
  });

  test("a cluster's pause holds an update and a removal through a restart, and its expiry lets both happen", async () => {
    await place('held-update', on('c-130'));
    await place('held-removal', on('c-130', 'c-131'));
    const pause = (ms) =>
      JSON.stringify({ reason: 'maintenance', by: 'ana', until: new Date(Date.now() + ms).toISOString() });
    await world.annotate(ManagedCluster.named('c-130'), { [PAUSED_ANNOTATION]: pause(3_600_000) });
    const inCluster = async () => [
      ...(await d.worksOf(world, 'held-update')),
      (await d.worksOf(world, 'held-removal'))[0],
    ];
    const before = await inCluster();

    await place(
      'held-update',
      on('c-130'),
      { facts: { pausedClusters: ['c-130: the cluster is paused'] } },
      { template: configMap('held-update', { v: '2' }) },
    );
    await place('held-removal', on('c-131'), { facts: { removing: ['c-130: the cluster is paused'] } });
    await world.cli('pause', idOf('follow'), '--reason', 'looking into it');
    const runOf = async () => (await world.temporal.workflow.getHandle(idOf('held-update')).describe()).runId;
    for (const first = await runOf(); (await runOf()) === first;) await world.pass(idOf('held-update'));
    await run('0s');
    await Promise.all(['held-update', 'held-removal'].map((name) => world.pass(idOf(name))));
    expect(await inCluster()).toEqual(before);
    await world.reach(idOf('follow'), {
      health: 'Paused',
      message: 'looking into it',
      facts: { pausedBy: expect.any(String) },
    });

    await world.annotate(ManagedCluster.named('c-130'), { [PAUSED_ANNOTATION]: pause(1500) });
    await becomes(async () => (await manifestsOn('held-update', 'c-130'))[0].data, { v: '2' });
    await becomes(() => reached('held-removal'), ['c-131']);
  });

  test('a cluster that moves between two decisions of a Placement keeps its work', async () => {
    await run('1h');
    const placement = await world.hub.create({ ...Placement.named('split', HOME), spec: {} });
    const [first, second] = ['a', 'b'].map((name) =>
      PlacementDecision.named(name, HOME, { labels: { [names.PLACEMENT_LABEL]: 'split' } }),
    );
    for (const decision of [first, second]) await world.hub.create(decision);
    await setStatus(first, decisions(fleet.slice(0, 100)));
    await setStatus(second, decisions(fleet.slice(100)));
    await place(
      'split',
      { placementRef: { kind: 'Placement', name: placement.metadata.name } },
      { facts: { ready: '0/150' } },
    );
    const uids = await uidsOf('split');

    const writes = await world.writesDuring(async () => {
      await setStatus(first, decisions(fleet.slice(0, 99)));
      await world.reach(idOf('split'), { facts: { deselected: ['c-099'] } });
      await setStatus(second, decisions(fleet.slice(99)));
      await world.reach(idOf('split'), { facts: { ready: '0/150' } });
    });

    expect(writes.filter((write) => /^delete|manifestworks/.test(write))).toEqual([]);
    expect(await uidsOf('split')).toEqual(uids);
  });
});
