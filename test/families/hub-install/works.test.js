import { CHANNEL_ANNOTATION, hubWorkOf, operatorWorkOf, SUBSCRIPTION } from '../../../activities/hub-install/names.ts';
import { ManagedCluster, WORK_FINALIZER } from '../../../activities/shared/ocm.ts';
import { setConditions } from '../../../kube/conditions.ts';
import { edit, editMetadata } from '../../../kube/edit.ts';
import { Namespace } from '../../../kube/kinds.ts';
import { auditedRequests } from '../../../sandbox/audit.ts';
import { csvOf, PACKAGE_MANIFEST_CRD, publishPackage } from '../../../sandbox/stand-ins/olm.ts';
import { eventually } from '../../support/eventually.js';
import {
  addReadyHub,
  addSilentCluster,
  agentReports,
  agentSettles,
  CHANNELS,
  credentialsOf,
  deliveredIn,
  existing,
  HUB_LABELS,
  hubConditionOf,
  hubInstallConfig,
  idOf,
  installed,
  manifestOf,
  pinOf,
  READY,
  running,
  setPullSecret,
  worksOf,
} from '../../support/hub-install.js';
import { useWorld } from '../../support/world.js';

// The tests play the agent here, so every state lasts for as long as they need it.
const world = useWorld({ crds: [PACKAGE_MANIFEST_CRD], hub: { controllers: false }, standIns: false }, async () => {
  await setPullSecret(world, 'first-password');
  await world.run(hubInstallConfig({ pullSecret: 'pull' }));
});

const annotate = (name, annotations) => world.annotate(ManagedCluster.named(name), annotations);
const subscriptionOf = async (name) => (await deliveredIn(world, operatorWorkOf(name), 'Subscription'))?.spec;
const versionsOf = async (name) => (await worksOf(world, name)).map(({ metadata }) => metadata.resourceVersion);
const setAvailable = (name, status) =>
  setConditions(world.hub, ManagedCluster.named(name), {
    type: 'ManagedClusterConditionAvailable',
    status,
    reason: 'Scripted',
    message: '',
  });
const unresolvable = { conditions: [{ type: 'ResolutionFailed', status: 'True', message: 'no operators found' }] };

describe('the channel', () => {
  test('is awaited from the right catalog without a watch, and a new default moves no hub, even without its work', async () => {
    await publishPackage(world.hub, { nightly: '9.0.0' }, { catalog: 'community-operators', namespace: 'community' });
    await addSilentCluster(world, 'early');
    await world.reach(idOf('early'), { phase: 'WaitingForPackage', message: expect.stringContaining('no package') });
    expect(await hubConditionOf(world, 'early')).toMatchObject({ status: 'False', reason: 'WaitingForPackage' });
    expect(await worksOf(world, 'early')).toEqual([undefined, undefined]);

    await publishPackage(world.hub, { 'release-2.13': '2.13.4' });
    const work = await existing(world.hub, operatorWorkOf('early'));
    const pin = { channel: 'release-2.13', source: 'redhat-operators', startingCSV: csvOf('2.13.4') };
    expect(manifestOf(work, 'Subscription').spec).toMatchObject(pin);

    await publishPackage(world.hub, CHANNELS);
    await world.hub.delete(work);
    await existing(world.hub, operatorWorkOf('early'));
    expect(await subscriptionOf('early')).toMatchObject(pin);
    expect(await pinOf(world, 'early')).toEqual(pin);

    await addSilentCluster(world, 'late');
    await eventually(async () => expect((await subscriptionOf('late')).channel).toBe('release-2.14'));
    const asked = (await auditedRequests(world.hubCluster)).filter((r) => r.objectRef?.resource === 'packagemanifests');
    expect(new Set(asked.map(({ verb }) => verb))).toEqual(new Set(['list']));
  });

  test('moves for the one cluster that asks, which is ready again only at the new version', async () => {
    await Promise.all(['mover', 'stayer'].map((name) => addReadyHub(world, name)));
    const id = idOf('mover');
    await annotate('mover', { [CHANNEL_ANNOTATION]: 'release-2.15' });
    await world.reach(id, { phase: 'UpgradingOperator' });
    expect(await subscriptionOf('mover')).toMatchObject({ channel: 'release-2.15' });
    expect(await subscriptionOf('mover')).not.toHaveProperty('startingCSV');

    await agentReports(world, operatorWorkOf('mover'), installed('2.14.1'));
    await world.reach(id, { phase: 'UpgradingOperator', step: 'Waiting for OLM to install the operator' });
    await agentReports(world, operatorWorkOf('mover'), installed('2.15.0'));
    await world.reach(id, { phase: 'UpgradingHub', health: 'Progressing' });
    expect((await hubConditionOf(world, 'mover')).status).toBe('False');
    await agentReports(world, hubWorkOf('mover'), running('2.15.0'));
    await world.reach(id, { ...READY, facts: { version: '2.15.0', channel: 'release-2.15' } });

    await annotate('mover', { [CHANNEL_ANNOTATION]: 'release-2.14' });
    await world.reach(id, { health: 'Stuck', cause: 'Downgrade refused' });
    await annotate('mover', { [CHANNEL_ANNOTATION]: null });
    await world.reach(id, READY);
    expect((await subscriptionOf('mover')).channel).toBe('release-2.15');
    expect((await subscriptionOf('stayer')).channel).toBe('release-2.14');
  });

  test("is kept from the Go controller's work, which is taken over in place with others' metadata", async () => {
    await world.hub.create(Namespace.named('legacy'));
    const spec = { channel: 'release-2.4', source: 'redhat-operators', startingCSV: '' };
    const reference = operatorWorkOf('legacy');
    const labels = { 'hub-of-hubs.open-cluster-management.io/managed-by': 'hoh', team: 'a' };
    const before = await world.hub.create({
      ...reference,
      metadata: { ...reference.metadata, labels, finalizers: [WORK_FINALIZER] },
      spec: { workload: { manifests: [{ ...SUBSCRIPTION, spec }] } },
    });
    await addSilentCluster(world, 'legacy');
    await world.reach(idOf('legacy'), { phase: 'InstallingOperator', facts: { channel: 'release-2.4' } });
    const after = await world.hub.get(reference);
    expect(after.metadata).toMatchObject({ uid: before.metadata.uid, labels, finalizers: [WORK_FINALIZER] });
    expect(after.spec.workload.manifests).toHaveLength(6);
  });
});

describe('progress', () => {
  test('the MultiClusterHub waits for AtLatestKnown about the current work, and outlasts a later change of state', async () => {
    const [id, work] = [idOf('gated'), operatorWorkOf('gated')];
    await addSilentCluster(world, 'gated');
    await agentSettles(world, work, { state: 'UpgradePending' });
    await world.reach(id, { phase: 'InstallingOperator', message: expect.stringContaining('UpgradePending') });
    await agentReports(world, work, { state: 7 });
    await world.reach(id, { phase: 'InstallingOperator', message: expect.stringContaining('not set') });
    await agentReports(world, work, installed('2.14.1'), { generation: 1 });
    await world.reach(id, { phase: 'InstallingOperator', step: 'Waiting for the agent to apply the work' });
    expect(await world.hub.get(hubWorkOf('gated'))).toBeUndefined();

    await agentReports(world, work, installed('2.14.1'));
    await agentSettles(world, hubWorkOf('gated'), { phase: 'Installing' });
    await world.reach(id, { phase: 'InstallingHub', step: 'Waiting for the MultiClusterHub to run' });

    await agentReports(world, work, { state: 'UpgradePending' });
    await world.reach(id, { phase: 'UpgradingOperator' });
    const before = await versionsOf('gated');
    await annotate('gated', { mch: 'spec: {availabilityConfig: Basic}' });
    await world.pass(id);
    expect(await versionsOf('gated')).toEqual(before);
  });

  test("each failure shows the cluster's own words, and the install goes on once it is fixed", async () => {
    const [id, work, hubWork] = [idOf('troubled'), operatorWorkOf('troubled'), hubWorkOf('troubled')];
    const stuck = (cause, words) =>
      world.reach(id, {
        health: 'Stuck',
        cause,
        message: expect.stringContaining(words),
        facts: { waitingSince: expect.any(String) },
      });
    await addSilentCluster(world, 'troubled');
    await agentReports(world, work, {}, { refusal: 'operatorgroups is forbidden' });
    await stuck('Work not applied', 'operatorgroups is forbidden');
    await agentSettles(world, work, unresolvable);
    await stuck('Operator install failed', 'no operators found');

    await agentReports(world, work, installed('2.14.1'));
    const failure = { type: 'ComponentFailure: search', reason: 'FailedApplyingComponent', message: 'quota exceeded' };
    await agentSettles(world, hubWork, { phase: 'Error', conditions: [failure] });
    await stuck('Hub failed', 'quota exceeded');
    expect(await hubConditionOf(world, 'troubled')).toMatchObject({
      status: 'False',
      reason: 'InstallingHub',
      message: expect.stringContaining('quota exceeded'),
    });

    await agentReports(world, hubWork, running('2.14.1'));
    await world.reach(id, READY);
    expect(await hubConditionOf(world, 'troubled')).toMatchObject({
      status: 'True',
      message: 'The hub is running version 2.14.1.',
    });

    await setAvailable('troubled', 'Unknown');
    await world.reach(id, { health: 'Stuck', cause: 'Cluster unreachable' });
    expect((await hubConditionOf(world, 'troubled')).status).toBe('Unknown');
    await setAvailable('troubled', 'True');
    await world.reach(id, READY);
  });

  test('a cluster without a namespace waits for it, and one that is offline gets its work', async () => {
    const cluster = { ...ManagedCluster.named('new', undefined, { labels: HUB_LABELS }), spec: {} };
    await world.hub.create(cluster);
    await setAvailable('new', 'Unknown');
    await world.reach(idOf('new'), { step: "Waiting for the cluster's namespace on the hub" });
    await world.hub.create(Namespace.named('new'));
    await world.reach(idOf('new'), { phase: 'InstallingOperator', cause: 'Cluster unreachable' });
    expect(await subscriptionOf('new')).toBeDefined();
  });

  test('a settled hub costs no writes, others’ changes no history, and an edit of a work is reverted', async () => {
    await addReadyHub(world, 'settled');
    const id = idOf('settled');
    expect(await world.writesDuring(() => world.pass(id))).toEqual([]);

    const woken = await world.wokenBy([id], async () => {
      for (let round = 0; round < 20; round++) {
        await annotate('settled', { round: String(round) });
        const available = { type: 'Available', status: 'True', reason: 'Scripted', message: String(round) };
        await setConditions(world.hub, hubWorkOf('settled'), available);
      }
    });
    expect(woken).toEqual([]);

    for (const work of await worksOf(world, 'settled')) {
      await edit(world.hub, work, () => ({ spec: { deleteOption: { propagationPolicy: 'Foreground' } } }));
      await eventually(async () => expect((await world.hub.get(work)).spec).toEqual(work.spec));
      if (manifestOf(work, 'Subscription')) await agentReports(world, work, installed('2.14.1'));
    }
  });
});

describe('bad input leaves the works alone', () => {
  test('an invalid MultiClusterHub or channel, until it is corrected', async () => {
    await addReadyHub(world, 'custom');
    const id = idOf('custom');
    const before = await versionsOf('custom');
    await annotate('custom', { mch: '{"spec": ', [CHANNEL_ANNOTATION]: 'release-2.15' });
    await world.reach(id, { phase: 'Blocked', cause: 'Invalid MultiClusterHub', blockedBy: 'ManagedCluster custom' });
    expect(await hubConditionOf(world, 'custom')).toMatchObject({ status: 'True', reason: 'Blocked' });
    await annotate('custom', { mch: null, [CHANNEL_ANNOTATION]: 'release 2.15' });
    await world.reach(id, { phase: 'Blocked', cause: 'Invalid annotation' });
    const huge = `spec: {a: &a "${'x'.repeat(200_000)}", b: *a, c: *a}`;
    await annotate('custom', { mch: huge, [CHANNEL_ANNOTATION]: null });
    await world.reach(id, { cause: 'ManifestWork too large', message: expect.stringContaining('MultiClusterHub') });
    expect(await versionsOf('custom')).toEqual(before);

    const spec = { availabilityConfig: 'Basic', disableHubSelfManagement: false };
    await annotate('custom', { mch: JSON.stringify({ metadata: { name: 'mine' }, spec }) });
    await world.reach(id, { phase: 'Updating' });
    expect(await deliveredIn(world, hubWorkOf('custom'), 'MultiClusterHub')).toMatchObject({
      metadata: { name: 'mine' },
      spec: { availabilityConfig: 'Basic', disableHubSelfManagement: true },
    });
    await agentSettles(world, hubWorkOf('custom'), running('2.14.1'));
    await world.reach(id, READY);
  });

  test('a missing pull secret; its successor reaches both works, no record, and not the condition', async () => {
    await addReadyHub(world, 'private');
    const id = idOf('private');
    const before = await versionsOf('private');
    const { lastTransitionTime } = await hubConditionOf(world, 'private');
    await world.hub.delete(await setPullSecret(world, 'first-password'));
    await world.reach(id, { health: 'Stuck', cause: 'Pull secret missing', blockedBy: 'Secret fleetwright/pull' });
    await addSilentCluster(world, 'newcomer');
    await world.reach(idOf('newcomer'), { cause: 'Pull secret missing' });
    expect(await versionsOf('private')).toEqual(before);
    expect(await worksOf(world, 'newcomer')).toEqual([undefined, undefined]);

    await setPullSecret(world, 'second-password');
    await world.reach(id, { health: 'Progressing', phase: 'Updating' });
    await existing(world.hub, operatorWorkOf('newcomer'));
    for (const work of await worksOf(world, 'private'))
      expect(manifestOf(work, 'Secret').data).toEqual({ '.dockerconfigjson': credentialsOf('second-password') });
    expect(await hubConditionOf(world, 'private')).toMatchObject({ status: 'True', lastTransitionTime });
    const recorded = await world.everythingRecorded();
    for (const text of ['first-password', 'second-password'].flatMap((word) => [word, credentialsOf(word)]))
      expect(recorded).not.toContain(text);
  });

  test("someone else's work of the same name is neither changed nor withdrawn", async () => {
    await world.hub.create(Namespace.named('taken'));
    const work = await world.hub.create({ ...operatorWorkOf('taken'), spec: {} });
    await addSilentCluster(world, 'taken');
    await world.reach(idOf('taken'), { cause: 'ManifestWork belongs to someone else' });
    await world.signalWorkflow(idOf('taken'), 'detach');
    await world.reach(idOf('taken'), { phase: 'Detached' });
    expect(await world.hub.get(work)).toEqual(work);
  });

  test("the install goes on once someone else's work is deleted, which no watch sees", async () => {
    await world.hub.create(Namespace.named('freed'));
    const work = await world.hub.create({ ...operatorWorkOf('freed'), spec: {} });
    await addSilentCluster(world, 'freed');
    await world.reach(idOf('freed'), { cause: 'ManifestWork belongs to someone else' });
    await world.pass(idOf('freed'));
    await world.hub.delete(work);
    await world.reach(idOf('freed'), { phase: 'InstallingOperator' });
  });
});

describe('selection and requests', () => {
  test('excluded clusters get nothing, and deselecting one removes and repairs nothing', async () => {
    const excluded = {
      'local-cluster': {},
      itself: { 'local-cluster': 'true' },
      disabled: { hoh: 'disabled' },
      other: { vendor: 'EKS' },
      plain: { role: 'edge' },
    };
    for (const [name, labels] of Object.entries(excluded)) await addSilentCluster(world, name, { labels });
    await addReadyHub(world, 'dropped');
    for (const name of Object.keys(excluded)) {
      expect(await worksOf(world, name)).toEqual([undefined, undefined]);
      expect(await world.status(idOf(name))).toBeUndefined();
    }

    const writes = await world.writesDuring(async () => {
      await editMetadata(world.hub, ManagedCluster.named('dropped'), { labels: { hoh: 'disabled' } });
      await world.hub.delete(await world.hub.get(hubWorkOf('dropped')));
      await world.reach(idOf('dropped'), { phase: 'NotSelected', step: expect.stringContaining('hoh=disabled') });
    });
    expect(writes).toEqual([]);
  });

  test("a pause holds a detach; the hub's work goes first, force goes on without the agent, and resume opts in again", async () => {
    await addReadyHub(world, 'leaver');
    const id = idOf('leaver');
    const works = await worksOf(world, 'leaver');
    for (const work of works) await editMetadata(world.hub, work, { addFinalizers: [WORK_FINALIZER] });
    await world.signalWorkflow(id, 'pause');
    await world.signalWorkflow(id, 'detach');
    await world.reach(id, { health: 'Paused' });
    const deletions = async () => (await worksOf(world, 'leaver')).map((work) => 'deletionTimestamp' in work.metadata);
    await world.pass(id);
    expect(await deletions()).toEqual([false, false]);

    await world.signalWorkflow(id, 'resume');
    await world.reach(id, { phase: 'Detaching', blockedBy: 'ManifestWork leaver/leaver-hoh-hub-cluster-mch' });
    expect(await deletions()).toEqual([false, true]);
    expect((await world.cli('detach', id, '--force', '--wait')).code).toBe(0);
    expect(await worksOf(world, 'leaver')).toEqual([undefined, undefined]);
    expect(await hubConditionOf(world, 'leaver')).toMatchObject({ status: 'Unknown', reason: 'Detached' });

    await publishPackage(world.hub, { 'release-2.16': '2.16.0' });
    expect((await world.cli('resume', id)).code).toBe(0);
    await eventually(async () => expect((await subscriptionOf('leaver')).channel).toBe('release-2.14'));
    await publishPackage(world.hub, CHANNELS);
  });

  test('a work that someone stopped from orphaning is withdrawn only once the agent has applied it again', async () => {
    await addReadyHub(world, 'tampered');
    const [id, work] = [idOf('tampered'), hubWorkOf('tampered')];
    await world.signalWorkflow(id, 'pause');
    await world.reach(id, { health: 'Paused' });
    const spec = { deleteOption: { propagationPolicy: 'Foreground' } };
    await world.hub.patch(work, { metadata: { finalizers: [WORK_FINALIZER] }, spec });
    await agentReports(world, work, running('2.14.1'));
    await world.signalWorkflow(id, 'detach');
    await world.signalWorkflow(id, 'resume');
    await world.reach(id, { phase: 'Detaching', cause: 'Waiting for the agent' });
    expect((await world.hub.get(work)).metadata.deletionTimestamp).toBeUndefined();

    await agentReports(world, work, running('2.14.1'));
    await world.reach(id, { phase: 'Detaching', cause: 'Waiting for a finalizer' });
    expect((await world.hub.get(work)).spec.deleteOption).toEqual({ propagationPolicy: 'Orphan' });
  });
});

describe('after a restart with a snapshot, a configured hub and short deadlines', () => {
  beforeAll(async () => {
    await addSilentCluster(world, 'unresolved');
    await agentSettles(world, operatorWorkOf('unresolved'), unresolvable);
    await world.service.stop();
    await world.run({
      clusterSelector: { matchExpressions: [{ key: 'outside', operator: 'DoesNotExist' }] },
      ...hubInstallConfig({
        channel: 'release-2.17',
        snapshot: { tag: '2.17.0-SNAPSHOT', engineChannel: 'stable-2.12' },
        multiClusterHub: { spec: { availabilityConfig: 'Basic' } },
        timeouts: { operator: '1s', hub: '1s' },
      }),
    });
  });

  test('pinned hubs stay, but one that could never install follows the config', async () => {
    await eventually(async () => expect((await subscriptionOf('unresolved')).channel).toBe('release-2.17'));
    await world.pass(idOf('late'));
    expect(await subscriptionOf('late')).toMatchObject({ channel: 'release-2.14', source: 'redhat-operators' });
    expect(await deliveredIn(world, operatorWorkOf('late'), 'CatalogSource')).toBeUndefined();
  });

  test('each overdue step is stuck, keeps its start in a new run, and goes on by itself', async () => {
    const [id, work] = [idOf('slow'), operatorWorkOf('slow')];
    await addSilentCluster(world, 'outside', { labels: { outside: 'true' } });
    await addSilentCluster(world, 'slow');
    const { facts } = await world.reach(id, { health: 'Stuck', cause: 'Agent has not reported' });
    await world.temporal.workflow.getHandle(id).terminate();
    await annotate('slow', { 'fleetwright.io/paused': 'false' });
    await eventually(() => world.pass(id));
    await world.reach(id, { health: 'Stuck', facts: { waitingSince: facts.waitingSince } });

    const unpacking = { type: 'BundleUnpacking', status: 'True', message: 'pulling the bundle' };
    await agentSettles(world, work, { conditions: [unpacking] });
    await world.reach(id, { cause: 'Operator install overdue', message: 'BundleUnpacking: pulling the bundle' });
    await agentReports(world, work, installed('2.17.0'));
    const components = { 'multicluster-engine': { status: 'False' } };
    await agentSettles(world, hubWorkOf('slow'), { phase: 'Installing', components });
    await world.reach(id, { cause: 'Hub overdue', message: expect.stringContaining('multicluster-engine') });
    await agentReports(world, hubWorkOf('slow'), running('2.17.0'));
    await world.reach(id, { ...READY, facts: { catalog: 'acm-custom-registry' } });

    expect((await deliveredIn(world, hubWorkOf('slow'), 'MultiClusterHub')).spec).toEqual({
      availabilityConfig: 'Basic',
      disableHubSelfManagement: true,
    });
    expect(await worksOf(world, 'outside')).toEqual([undefined, undefined]);
  });
});
