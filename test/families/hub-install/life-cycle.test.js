import { CatalogSource, MultiClusterHub, OperatorGroup } from '../../../activities/hub-install/kinds.ts';
import {
  ADOPT_ANNOTATION,
  CHANNEL_ANNOTATION,
  HUB_NAMESPACE,
  hubWorkOf,
  operatorWorkOf,
  SUBSCRIPTION,
} from '../../../activities/hub-install/names.ts';
import { ManagedCluster, POSTPONE_DELETE_ANNOTATION } from '../../../activities/shared/ocm.ts';
import { PAUSED_ANNOTATION } from '../../../activities/shared/requests.ts';
import { installCrd } from '../../../kube/crd.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { ignoring } from '../../../kube/errors.ts';
import { Namespace, Secret } from '../../../kube/kinds.ts';
import { isDeleting } from '../../../kube/objects.ts';
import { auditedRequests } from '../../../sandbox/audit.ts';
import { standInForHubOperator } from '../../../sandbox/stand-ins/hub-operator.ts';
import { HUB_CRD, OLM_CRDS, standInForOlm } from '../../../sandbox/stand-ins/olm.ts';
import { eventually } from '../../support/eventually.js';
import {
  CHANNELS,
  HUB_LABELS,
  hubConditionOf,
  hubInstallConfig,
  idOf,
  READY,
  setPullSecret,
  worksOf,
} from '../../support/hub-install.js';
import { importConfig } from '../../support/import.js';
import { crdsForThisRun, useWorld } from '../../support/world.js';

const HUB = MultiClusterHub.named('multiclusterhub', HUB_NAMESPACE);
const GROUP = OperatorGroup.named('open-cluster-management-group', HUB_NAMESPACE);
const olm = { channels: { ...CHANNELS, 'release-2.15': '2.15.0' } };
const hubOperator = {};

let east, joined;
const world = useWorld({ clusters: { east: { crds: OLM_CRDS, controllers: false } } }, async () => {
  east = world.clusters.east.client;
  [olm.hubCrd] = await crdsForThisRun([HUB_CRD]);
  await standInForOlm(east, olm, world.signal);
  standInForHubOperator(east, hubOperator, world.signal);
  await setPullSecret(world, 'password');
  const snapshot = { tag: 'nightly', engineChannel: 'stable-2.9' };
  await world.run({
    ...importConfig(world, { postponeDelete: '1h' }),
    ...hubInstallConfig({ channel: 'release-2.14', snapshot, pullSecret: 'pull' }),
  });
});

// Every test uses the one managed cluster anew, under a name of its own.
afterEach(async () => {
  joined.stop();
  world.registrationHub.resourceCleanup = true;
  for (const reference of [HUB, SUBSCRIPTION, GROUP]) {
    const live = await east.get(reference);
    if (live) await east.delete(live);
  }
});

async function join(name) {
  // Paused until it has joined, so that the import leaves its agent alone and only takes part in the detach.
  const annotations = { [PAUSED_ANNOTATION]: 'true' };
  joined = await world.addJoinedCluster(name, { labels: HUB_LABELS, annotations, target: world.clusters.east });
  await world.annotate(ManagedCluster.named(name), { [PAUSED_ANNOTATION]: null });
  await world.reach(`import:${name}`, { phase: 'JoinedByOtherMeans' });
  return idOf(name);
}

const uidsOnCluster = () => Promise.all([HUB, SUBSCRIPTION].map(async (ref) => (await east.get(ref)).metadata.uid));

test('a cluster becomes a hub step by step, upgrades when asked, and keeps running when its works are withdrawn', async () => {
  olm.isHeld = hubOperator.isHeld = true;
  const id = await join('first');
  await world.reach(id, { phase: 'InstallingOperator', message: expect.stringContaining('UpgradePending') });
  expect(await world.hub.get(hubWorkOf('first'))).toBeUndefined();
  olm.isHeld = false;
  await world.reach(id, { phase: 'InstallingHub', message: expect.stringContaining('starting its components') });
  hubOperator.isHeld = false;
  await world.reach(id, { ...READY, facts: { version: '2.14.1' } });

  expect((await east.get(HUB)).spec).toMatchObject({ disableHubSelfManagement: true, imagePullSecret: 'pull' });
  expect(await east.list(CatalogSource)).toHaveLength(2);
  expect(await east.get(Secret.named('pull', 'openshift-marketplace'))).toBeDefined();
  expect(await world.writesDuring(() => world.pass(id))).toEqual([]);

  await world.annotate(ManagedCluster.named('first'), { [CHANNEL_ANNOTATION]: 'relaese-2.15' });
  await world.reach(id, { health: 'Stuck', message: expect.stringContaining('no operator in channel relaese-2.15') });
  await world.annotate(ManagedCluster.named('first'), { [CHANNEL_ANNOTATION]: 'release-2.15' });
  await world.reach(id, { ...READY, facts: { version: '2.15.0' } });

  hubOperator.failure = 'out of memory';
  await world.reach(id, { phase: 'Degraded', cause: 'Hub failed' });
  hubOperator.failure = undefined;
  await world.reach(id, READY);

  const uids = await uidsOnCluster();
  await world.signalWorkflow(id, 'detach');
  await world.reach(id, { health: 'Finished', phase: 'Detached' });
  expect(await worksOf(world, 'first')).toEqual([undefined, undefined]);
  await world.cli('resume', id);
  await world.reach(id, { ...READY, facts: { channel: 'release-2.15' } });
  expect(await uidsOnCluster()).toEqual(uids);
});

test('a hub that someone installed by hand is left alone until it is adopted, and then keeps its channel', async () => {
  await ignoring([409], east.create(Namespace.named(HUB_NAMESPACE)));
  await installCrd(east, olm.hubCrd);
  const spec = {
    name: 'advanced-cluster-management',
    channel: 'release-2.13',
    source: 'redhat-operators',
    sourceNamespace: 'openshift-marketplace',
  };
  await east.create({ ...SUBSCRIPTION, spec });
  await east.create({ ...HUB, spec: { disableHubSelfManagement: false } });

  const id = await join('handmade');
  await world.reach(id, {
    cause: 'Already exists on the cluster',
    blockedBy: 'Subscription open-cluster-management/acm-operator-subscription',
  });
  expect((await east.get(SUBSCRIPTION)).spec).toEqual(spec);
  expect((await east.get(HUB)).spec.disableHubSelfManagement).toBe(false);

  await world.annotate(ManagedCluster.named('handmade'), { [ADOPT_ANNOTATION]: 'true' });
  await world.reach(id, { ...READY, facts: { version: '2.13.4', channel: 'release-2.13' } });
  expect((await east.get(SUBSCRIPTION)).spec).toMatchObject(spec);
  expect((await east.get(HUB)).spec.disableHubSelfManagement).toBe(true);
});

test.each([
  ['is detached', false, (name) => world.signalWorkflow(`import:${name}`, 'detach')],
  ["is deleted under OCM's own cleanup", true, (name) => deleteCluster(name)],
])(
  "when the cluster %s, the hub's work goes first, nothing is made, and the workflow closes",
  async (_, resourceCleanup, leave) => {
    world.registrationHub.resourceCleanup = resourceCleanup;
    const name = `leaving-${resourceCleanup}`;
    const id = await join(name);
    await world.reach(id, READY);
    const uids = await uidsOnCluster();
    await editMetadata(world.hub, hubWorkOf(name), { addFinalizers: ['example.com/hold'] });
    const requests = (await auditedRequests(world.hubCluster)).length;

    await leave(name);
    await world.reach(id, { phase: 'Detaching', blockedBy: `ManifestWork ${name}/${name}-hoh-hub-cluster-mch` });
    await eventually(async () => expect(isDeleting(await world.hub.get(hubWorkOf(name)))).toBe(true));
    await world.annotate(ManagedCluster.named(name), { [CHANNEL_ANNOTATION]: 'release-2.15', mch: 'spec: {}' });
    await world.pass(id);
    const operatorWork = await world.hub.get(operatorWorkOf(name));
    expect(isDeleting(operatorWork)).toBe(false);
    expect(operatorWork.metadata.annotations).toHaveProperty([POSTPONE_DELETE_ANNOTATION], '');
    expect((await hubConditionOf(world, name)).status).toBe('True');

    // The window is an hour, so the detach ends only if the annotation is lifted.
    await editMetadata(world.hub, hubWorkOf(name), { removeFinalizers: ['example.com/hold'] });
    await eventually(async () => expect(await world.hub.get(ManagedCluster.named(name))).toBeUndefined());
    await eventually(async () =>
      expect((await world.temporal.workflow.getHandle(id).describe()).status.name).toBe('COMPLETED'),
    );
    expect(await worksOf(world, name)).toEqual([undefined, undefined]);
    const made = (await auditedRequests(world.hubCluster))
      .slice(requests)
      .filter(({ verb, objectRef }) => ['create', 'update'].includes(verb) && objectRef?.resource === 'manifestworks');
    expect(made).toEqual([]);
    expect(await uidsOnCluster()).toEqual(uids);
    expect((await east.get(SUBSCRIPTION)).spec.channel).toBe('release-2.14');
  },
);

async function deleteCluster(name) {
  await world.hub.delete(await world.hub.get(ManagedCluster.named(name)));
}
