import { ObservabilityAddon } from '../../activities/observability/kinds.ts';
import { isApplied } from '../../activities/shared/works.ts';
import { Deployment, Namespace, Secret, secretText } from '../../kube/kinds.ts';
import { newAuthority } from '../../sandbox/pki.ts';
import {
  keyPairSecret,
  OBSERVABILITY_CRDS,
  standInForObservabilityAgent,
  supplyObservabilityInputs,
} from '../../sandbox/stand-ins/observability.ts';
import { eventually } from '../support/eventually.js';
import { importConfig } from '../support/import.js';
import { AGENT, footprintOf, helpersFor, idOf, OPENSHIFT, SPOKE, workOf } from '../support/observability.js';
import { importRealCluster, useOcmWorld } from '../support/ocm.js';

const SLOW = 120_000;
const ID = idOf('east');

const world = useOcmWorld({ crds: OBSERVABILITY_CRDS, clusters: { east: {} } }, async () => {
  await supplyObservabilityInputs(world.hub);
  await world.run({ ...importConfig(world), observability: {} });
  await importRealCluster(world, 'east', { labels: OPENSHIFT });
});
const { existing, label, manifestsOf } = helpersFor(world);

const onCluster = (reference) => world.clusters.east.client.get(reference);

test('the real work agent applies all fourteen objects with its stock permissions', async () => {
  await eventually(async () => expect(isApplied(await world.hub.get(workOf('east')))).toBe(true), SLOW);

  const found = await Promise.all((await manifestsOf('east')).map(onCluster));
  expect(found.filter(Boolean)).toHaveLength(14);
  expect(found[0]).toMatchObject({ kind: ObservabilityAddon.kind, spec: { interval: 60 } });
  await world.reach(ID, { cause: 'Add-on CSRs not signed' });
  standInForObservabilityAgent(world.hub, 'east', world.clusters.east.client, world.signal);
  await world.reach(ID, { health: 'Ready' });
});

test('a rotated CA reaches the cluster without rolling its agent', async () => {
  const { generation } = (await onCluster(Deployment.named(AGENT, SPOKE))).metadata;
  const authority = await newAuthority('next-ca');

  await world.hub.replace(keyPairSecret('observability-server-ca-certs', authority));

  await eventually(async () => {
    expect(secretText(await onCluster(Secret.named('observability-managed-cluster-certs', SPOKE)), 'ca.crt')).toBe(
      authority.cert,
    );
    expect(isApplied(await world.hub.get(workOf('east')))).toBe(true);
  }, SLOW);
  expect((await onCluster(Deployment.named(AGENT, SPOKE))).metadata.generation).toBe(generation);
});

test('deselecting the cluster takes every object off it, with the cleanup confirmed', async () => {
  const manifests = await manifestsOf('east');

  await label('east', { observability: 'disabled' });

  const { facts } = await world.reach(ID, { phase: 'Disabled' }, SLOW);
  expect(facts.leftBehind).toBeUndefined();
  expect((await Promise.all(manifests.map(onCluster))).filter(Boolean)).toEqual([]);
});

test("the cluster's own detach removes the add-on before the klusterlet", async () => {
  await label('east', { observability: null });
  await world.reach(ID, { health: 'Ready' }, SLOW);

  await world.signalWorkflow('import:east', 'detach');

  await world.reach('import:east', { phase: 'Detached', facts: { leftBehind: [] } }, SLOW);
  await world.reach(ID, { health: 'Finished' });
  expect(await existing(footprintOf('east'))).toEqual([]);
  expect(await onCluster(Namespace.named(SPOKE))).toBeUndefined();
});
