import * as names from '../../../activities/deployables/names.ts';
import { REVISION_ANNOTATION } from '../../../activities/deployables/work-reading.ts';
import { setConditions } from '../../../kube/conditions.ts';
import { rule } from '../../../kube/rbac.ts';
import { standInForDeployments } from '../../../sandbox/stand-ins/deployments.ts';
import * as d from '../../support/deployables.js';
import { becomes, idOf, staged, where } from '../../support/deployables.js';
import { useWorld } from '../../support/world.js';

const CONFIG = { deployables: {} };
const CLUSTERS = Array.from({ length: 10 }, (_, index) => `c${index}`);
const RINGS = ['canary', 'early', 'late'];
const agents = {};
const quiet = { controllers: false };

// One API server plays all ten clusters: an override gives each its own Deployment there.
const world = useWorld({ crds: d.DEPLOYABLE_CRDS, hub: quiet, clusters: { shared: quiet } }, async () => {
  const target = world.clusters.shared;
  standInForDeployments(target.client, world.signal);
  const join = async (name, index) => {
    const labels = { fleet: 'all', ...(index < 3 && { few: 'yes', ring: RINGS[index] }) };
    agents[name] = await world.addJoinedCluster(name, { labels, target });
  };
  await Promise.all([...CLUSTERS.map(join), world.run(CONFIG)]);
});

const ring = (name, rest) => ({ name, selector: { matchLabels: { ring: name } }, ...rest });
const specFor = (name, image, placement) => ({
  template: d.deployment(name, image),
  placement,
  overrides: CLUSTERS.map((clusterName) => ({
    clusterName,
    clusterOverrides: [{ path: 'metadata.name', value: `${name}-${clusterName}` }],
  })),
});
const ship = (name, image, policy, expected, placement = where({ few: 'yes' })) =>
  d.deploy(world, name, specFor(name, image, placement), { annotations: policy && staged(policy) }, expected);
const imagesOf = (name, count = 3) =>
  Promise.all(CLUSTERS.slice(0, count).map((cluster) => d.imageOn(world.clusters.shared.client, `${name}-${cluster}`)));
const generationsOf = async (name) => (await d.worksOf(world, name)).map(({ metadata }) => metadata.generation);

test("a stage waits for the new revision's own health, for its soak and for an approval of that revision", async () => {
  await ship('gated', 'app:1');
  const policy = (soak) => ({ stages: [ring('canary', { soak }), ring('early', { approval: true }), ring('late')] });

  agents.c0.stop();
  const { facts } = await ship('gated', 'app:2', policy('1h'), { step: 'Updating stage canary' });
  const [work] = await d.worksOf(world, 'gated');
  const claims = ['Applied', 'Available'].map((type) => ({
    type,
    status: 'True',
    reason: type,
    message: '',
    observedGeneration: work.metadata.generation,
  }));
  await setConditions(world.hub, work, ...claims);
  await d.settle(world, 'gated', {
    step: 'Updating stage canary',
    message: expect.stringContaining('has not reported'),
  });

  agents.c0.start();
  await d.settle(world, 'gated', { phase: 'Soaking' });
  await world.signalWorkflow(idOf('gated'), 'approve', { revision: facts.revision });
  const { phase, rejectedSignal } = await world.pass(idOf('gated'));
  expect([phase, rejectedSignal]).toEqual(['Soaking', undefined]);
  expect(await imagesOf('gated')).toEqual(['app:2', 'app:1', 'app:1']);

  const third = await ship('gated', 'app:3', policy('1s'), { phase: 'AwaitingApproval' });
  expect(await world.cli('approve', idOf('gated'), facts.revision)).toMatchObject({ code: 1 });
  expect(await imagesOf('gated')).toEqual(['app:3', 'app:1', 'app:1']);
  expect(await world.cli(...third.nextAction.split(' ').slice(1))).toMatchObject({ code: 0 });
  await d.settle(world, 'gated');
  expect(await imagesOf('gated')).toEqual(['app:3', 'app:3', 'app:3']);
});

test('a rollback by hand names a revision, through the command line or REST', async () => {
  const [third, first] = (await world.status(idOf('gated'))).facts.goodRevisions;
  expect((await world.cli('rollback', idOf('gated'), 'nonsense')).stderr).toContain(`good revisions: ${first}`);

  expect((await world.cli('rollback', idOf('gated'), first)).stdout).toContain(`Barred revision ${third}`);
  await d.settle(world, 'gated', { phase: 'RolledBack' });
  expect(await imagesOf('gated')).toEqual(['app:1', 'app:1', 'app:1']);

  await ship('gated', 'app:4');
  const token = await world.tokenFor('operator', [rule('apps.open-cluster-management.io', ['deployables'], ['patch'])]);
  expect(await world.rest('POST', '/v1/deployables/fleetwright/gated/rollback', { token })).toMatchObject({
    status: 202,
    body: { to: first },
  });
  await becomes(() => imagesOf('gated'), ['app:1', 'app:1', 'app:1']);
  expect(
    await world.cli('approve', '--retry', idOf('gated'), (await d.settle(world, 'gated', {})).facts.revision),
  ).toMatchObject({ code: 0 });
  await becomes(() => imagesOf('gated'), ['app:4', 'app:4', 'app:4']);
  await d.undeploy(world, 'gated');
});

test('a revision that fails on the canary is rolled back and stays barred through a restart with a new workflow', async () => {
  const policy = (progressDeadline) => ({ stages: RINGS.map((name) => ring(name)), progressDeadline });
  await ship('risky', 'app:1', policy('1h'));
  const [, ...later] = await generationsOf('risky');

  await ship('risky', 'app:2-broken', policy('1h'), { message: expect.stringContaining('0 of 2 replicas are ready') });
  const { message } = await ship('risky', 'app:2-broken', policy('1s'), { phase: 'RolledBack' });
  expect(message).toContain('c0: Deployment default/risky-c0: 0 of 2 replicas are ready');
  expect(await d.eventsOf(world, 'risky')).toContainEqual(expect.stringContaining('Warning RolledBack'));

  await world.service.stop();
  const writes = await world.writesDuring(async () => {
    await world.temporal.workflow.getHandle(idOf('risky')).terminate();
    await world.run(CONFIG);
    await d.settle(world, 'risky', { phase: 'RolledBack' });
  });
  expect(writes).toEqual([]);
  expect([await imagesOf('risky'), (await generationsOf('risky')).slice(1)]).toEqual([
    ['app:1', 'app:1', 'app:1'],
    later,
  ]);

  await ship('risky', 'app:3', policy('1h'));
  expect(await imagesOf('risky')).toEqual(['app:3', 'app:3', 'app:3']);
});

test('the hub gets even a first revision only after the last stage', async () => {
  const spec = { template: d.configMap('hub-last', { a: '1' }), placement: d.on('c0') };
  const annotations = { ...d.LOCAL, ...staged({ stages: [ring('canary', { approval: true })] }) };
  const onHub = async () => (await world.hub.get(spec.template))?.data;

  const { facts } = await d.deploy(world, 'hub-last', spec, { annotations }, { phase: 'AwaitingApproval' });
  expect(await onHub()).toBeUndefined();

  await world.signalWorkflow(idOf('hub-last'), 'approve', { revision: facts.revision });
  await becomes(onHub, { a: '1' });
});

test('a stage waits for its window', async () => {
  const window = (start, duration) => ({ stages: [ring('canary'), { name: 'others', window: { start, duration } }] });
  const inSixMonths = `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;

  await ship('risky', 'app:4', window(inSixMonths, '1h'), { phase: 'AwaitingWindow' });
  expect(await imagesOf('risky')).toEqual(['app:4', 'app:3', 'app:3']);
  await ship('risky', 'app:4', window('0 * * * *', '2h'));
  expect(await imagesOf('risky')).toEqual(['app:4', 'app:4', 'app:4']);

  await ship(
    'risky',
    'app:5',
    { stages: [{ name: 'a', bacth: 1 }] },
    { cause: 'Invalid rollout', message: expect.stringContaining('bacth') },
  );
  expect(await imagesOf('risky')).toEqual(['app:4', 'app:4', 'app:4']);
  await d.undeploy(world, 'risky');
});

test('nine clusters finish without the tenth, which then goes straight to the latest revision', async () => {
  const all = where({ fleet: 'all' });
  const policy = (maxOffline) => ({ stages: [{ name: 'all', batch: '50%' }], maxOffline });
  await ship('wide', 'app:1', undefined, undefined, all);
  const [before] = (await generationsOf('wide')).slice(-1);
  agents.c9.stop();
  await d.setAvailable(world, 'c9', 'Unknown');

  await ship('wide', 'app:2', policy(0), { cause: 'Too many clusters offline or paused' }, all);
  await ship('wide', 'app:2', policy(1), undefined, all);
  const { facts } = await ship('wide', 'app:3', policy(1), undefined, all);

  expect(facts).toMatchObject({
    ready: '9/10',
    offline: [expect.stringMatching(/^c9: unreachable, last seen before 20/)],
  });
  expect(await imagesOf('wide', 10)).toEqual([...Array(9).fill('app:3'), 'app:1']);
  const [waiting] = (await d.worksOf(world, 'wide')).slice(-1);
  expect([waiting.metadata.annotations[REVISION_ANNOTATION], waiting.metadata.generation > before]).toEqual([
    facts.revision,
    true,
  ]);
  agents.c9.start();
  await d.settle(world, 'wide', { facts: { ready: '10/10' } });
  const returned = await world.clusters.shared.client.get(d.deployment('wide-c9'));
  expect(returned).toMatchObject({
    metadata: { generation: 2 },
    spec: { template: { spec: { containers: [{ image: 'app:3' }] } } },
  });
  await world.signalWorkflow(idOf('wide'), 'detach');
  await world.reach(idOf('wide'), { phase: 'Detached' });
});

test("upstream's rolling update moves a share at a time, stalls on a failure, and leaves the spec alone", async () => {
  const spec = specFor('legacy', 'app:1', where({ few: 'yes' }));
  await d.deploy(world, 'legacy', spec);
  await d.publish(world, 'next', { template: d.deployment('legacy', 'app:2-broken') });

  const annotations = { [names.ROLLING_TARGET]: 'next', [names.ROLLING_MAX_UNAVAILABLE]: '34' };
  await d.deploy(world, 'legacy', spec, { annotations }, { step: 'Updating stage rolling-update' });
  await becomes(() => imagesOf('legacy'), ['app:2-broken', 'app:2-broken', 'app:1']);
  await world.pass(idOf('legacy'));
  expect((await imagesOf('legacy'))[2]).toBe('app:1');

  await d.publish(world, 'next', { template: d.deployment('legacy', 'app:3') });
  await becomes(() => imagesOf('legacy'), ['app:3', 'app:3', 'app:3']);
  expect((await world.hub.get(d.Deployable.named('legacy', d.HOME))).spec).toEqual(spec);
});
