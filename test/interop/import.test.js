import { Klusterlet } from '../../activities/import/kinds.ts';
import { KLUSTERLET_CRD } from '../../activities/import/klusterlet-crd.ts';
import { crdWorkOf, klusterletWorkOf } from '../../activities/import/names.ts';
import { KEEP_ON_DETACH_LABEL, ManifestWork } from '../../activities/shared/ocm.ts';
import { isApplied } from '../../activities/shared/works.ts';
import { CertificateSigningRequest, ConfigMap, Deployment, Namespace } from '../../kube/kinds.ts';
import { isDeleting } from '../../kube/objects.ts';
import { eventually } from '../support/eventually.js';
import { clusterOn, importConfig } from '../support/import.js';
import { importRealCluster, runRegistrationHub, useOcmWorld } from '../support/ocm.js';

const SLOW = 120_000;
const world = useOcmWorld({ clusters: { east: {}, west: {}, north: {} } }, () => world.run(importConfig(world)));

async function deliver(cluster, name, metadata) {
  const work = await world.hub.create({
    ...ManifestWork.named(name, cluster, metadata),
    spec: { workload: { manifests: [ConfigMap.named(name, 'default')] } },
  });
  await eventually(async () => expect(isApplied(await world.hub.get(work))).toBe(true));
  return work;
}

async function expectDetached(name) {
  const { client } = world.clusters[name];
  await world.reach(`import:${name}`, { phase: 'Detached', facts: { leftBehind: [] } }, SLOW);
  await eventually(async () => {
    expect(await clusterOn(world, name)).toBeUndefined();
    expect(await world.hub.get(Namespace.named(name))).toBeUndefined();
    expect(await client.get(Klusterlet.named('klusterlet'))).toBeUndefined();
    expect(await client.get(KLUSTERLET_CRD)).toBeUndefined();
    expect(await client.list(Deployment)).toEqual([]);
  }, SLOW);
}

describe.each([
  ['east', 'Singleton', true],
  ['west', 'Default', false],
])("%s, in %s mode, with OCM's cleanup %s", (name, mode, resourceCleanup) => {
  test('the operator reconciles the Klusterlet, and the agent joins through a CSR that Fleetwright approves', async () => {
    await runRegistrationHub(world, { resourceCleanup });

    await importRealCluster(world, name, {
      annotations: { 'import.open-cluster-management.io/klusterlet-deploy-mode': mode },
    });

    const requests = await world.hub.list(CertificateSigningRequest, {
      labelSelector: `open-cluster-management.io/cluster-name=${name}`,
    });
    expect(requests[0].status.conditions).toMatchObject([{ reason: 'AutoApprovedByCSRController' }]);
    await eventually(async () => {
      const { status } = await world.clusters[name].client.get(Klusterlet.named('klusterlet'));
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Applied', status: 'True' }));
      for (const work of [klusterletWorkOf(name), crdWorkOf(name)])
        expect(isApplied(await world.hub.get(work))).toBe(true);
    }, SLOW);
    expect(await world.writesDuring(() => world.pass(`import:${name}`))).toEqual([]);
  });

  test('a detach honours the window, keeps what should stay, and uninstalls the agent', async () => {
    const { client } = world.clusters[name];
    await deliver(name, 'kept', { labels: { [KEEP_ON_DETACH_LABEL]: 'true' } });
    const postponed = await deliver(name, 'postponed', {
      annotations: { 'open-cluster-management/postpone-delete': '' },
    });

    await world.cli('detach', name);
    await world.reach(`import:${name}`, { cause: 'Deletion postponed' });
    expect(isDeleting(await clusterOn(world, name))).toBe(false);
    expect(await client.get(ConfigMap.named('postponed', 'default'))).toBeDefined();
    await world.annotate(postponed, { 'open-cluster-management/postpone-delete': null });

    await expectDetached(name);
    expect(await client.get(ConfigMap.named('postponed', 'default'))).toBeUndefined();
    expect(await client.get(ConfigMap.named('kept', 'default'))).toBeDefined();
  });
});

test("deleting the ManagedCluster completes beside OCM's own cleanup", async () => {
  await runRegistrationHub(world);
  await importRealCluster(world, 'north');
  await eventually(async () => expect(isApplied(await world.hub.get(crdWorkOf('north')))).toBe(true), SLOW);

  await world.hub.delete(await clusterOn(world, 'north'));

  await expectDetached('north');
});
