import { MultiClusterHub } from '../../activities/hub-install/kinds.ts';
import { CHANNEL_ANNOTATION, HUB_NAMESPACE, hubWorkOf, SUBSCRIPTION } from '../../activities/hub-install/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { editMetadata } from '../../kube/edit.ts';
import { Secret } from '../../kube/kinds.ts';
import { standInForHubOperator } from '../../sandbox/stand-ins/hub-operator.ts';
import { HUB_CRD, OLM_CRDS, standInForOlm } from '../../sandbox/stand-ins/olm.ts';
import { eventually } from '../support/eventually.js';
import {
  CHANNELS,
  credentialsOf,
  HUB_LABELS,
  hubInstallConfig,
  idOf,
  READY,
  setPullSecret,
  worksOf,
} from '../support/hub-install.js';
import { importConfig } from '../support/import.js';
import { importRealCluster, useOcmWorld } from '../support/ocm.js';
import { crdsForThisRun } from '../support/world.js';

const HUB = MultiClusterHub.named('multiclusterhub', HUB_NAMESPACE);
const PATIENCE_MS = 90_000;

const world = useOcmWorld({ clusters: { singleton: { crds: OLM_CRDS }, separate: { crds: OLM_CRDS } } }, async () => {
  await setPullSecret(world, 'password');
  const snapshot = { tag: 'nightly', engineChannel: 'stable-2.9' };
  await world.run({
    ...importConfig(world, { postponeDelete: '1h' }),
    ...hubInstallConfig({ channel: 'release-2.14', snapshot, pullSecret: 'pull' }),
  });
});

test.each([
  ['Singleton', 'singleton'],
  ['Default', 'separate'],
])('the real agent in %s mode, with its stock permissions, drives an install', async (mode, name) => {
  const { client } = world.clusters[name];
  const [hubCrd] = await crdsForThisRun([HUB_CRD]);
  const olm = { channels: { ...CHANNELS, 'release-2.15': '2.15.0' }, hubCrd, isHeld: true };
  const hubOperator = { failure: 'out of memory' };
  await standInForOlm(client, olm, world.signal);
  standInForHubOperator(client, hubOperator, world.signal);
  const annotations = { 'import.open-cluster-management.io/klusterlet-deploy-mode': mode };
  await importRealCluster(world, name, { annotations });
  const agent = client.with({ impersonate: 'system:serviceaccount:open-cluster-management-agent:klusterlet-work-sa' });
  await expect(agent.get(SUBSCRIPTION)).rejects.toThrow('forbidden');

  const id = idOf(name);
  const reach = (expected) => world.reach(id, expected, PATIENCE_MS);
  await editMetadata(world.hub, ManagedCluster.named(name), { labels: HUB_LABELS });
  await reach({ phase: 'InstallingOperator', message: expect.stringContaining('UpgradePending') });
  expect(await world.hub.get(hubWorkOf(name))).toBeUndefined();
  olm.isHeld = false;
  await reach({ phase: 'InstallingHub', cause: 'Hub failed', message: expect.stringContaining('out of memory') });
  hubOperator.failure = undefined;
  await reach({ ...READY, facts: { version: '2.14.1' } });
  expect(await world.writesDuring(() => world.pass(id))).toEqual([]);

  await world.annotate(ManagedCluster.named(name), { [CHANNEL_ANNOTATION]: 'release-2.51' });
  await reach({ cause: 'Operator install failed', message: expect.stringContaining('no operator in channel') });
  await setPullSecret(world, name);
  await world.annotate(ManagedCluster.named(name), { [CHANNEL_ANNOTATION]: 'release-2.15' });
  await reach({ ...READY, facts: { version: '2.15.0' } });
  expect((await client.get(Secret.named('pull', HUB_NAMESPACE))).data['.dockerconfigjson']).toBe(credentialsOf(name));

  await world.signalWorkflow(mode === 'Singleton' ? id : `import:${name}`, 'detach');
  await eventually(async () => expect(await worksOf(world, name)).toEqual([undefined, undefined]), PATIENCE_MS);
  await reach({ health: 'Finished' });
  for (const reference of [HUB, SUBSCRIPTION]) {
    const { metadata } = await client.get(reference);
    expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
  }
});
