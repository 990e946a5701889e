import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ClusterDeployment, Klusterlet } from '../../../activities/import/kinds.ts';
import {
  bootstrapBindingOf,
  CLEANUP_FINALIZER,
  crdWorkOf,
  importSecretOf,
  klusterletWorkOf,
} from '../../../activities/import/names.ts';
import { ManagedCluster } from '../../../activities/shared/ocm.ts';
import { isApplied } from '../../../activities/shared/works.ts';
import { editMetadata } from '../../../kube/edit.ts';
import { ConfigMap, Deployment, Event, Namespace, Secret } from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { startDryRunProxy } from '../../../sandbox/dry-run-proxy.ts';
import { addHiveCluster } from '../../../sandbox/hive.ts';
import { KlusterletStandIn } from '../../../sandbox/stand-ins/klusterlet.ts';
import { deadServer } from '../../support/dead-server.js';
import { eventually } from '../../support/eventually.js';
import {
  addAutoImportSecret,
  APPLIED,
  bootstrapOf,
  clusterOn,
  encoded,
  importConditionOf,
  importConfig,
  IMPORTED,
  importManifestsOf,
} from '../../support/import.js';
import { useWorld } from '../../support/world.js';

const AGENT_NAMESPACE = 'open-cluster-management-agent';
const IMMEDIATE = 'import.open-cluster-management.io/immediate-import';
const DISABLE = 'import.open-cluster-management.io/disable-auto-import';
const operator = Deployment.named('klusterlet', AGENT_NAMESPACE);

let emptyClusters, kubeconfig, east, agent;
const world = useWorld({ clusters: { east: {} } }, async () => {
  east = world.clusters.east;
  // The hub has no agent, so behind the proxy it is an empty cluster.
  emptyClusters = await startDryRunProxy(world.hubCluster);
  world.sandbox.own(emptyClusters.stop);
  kubeconfig = renderKubeconfig(emptyClusters.endpoint);
  agent = new KlusterletStandIn(east);
  world.sandbox.own(() => agent.stop());
  await world.run({
    ...importConfig(world, { joinTimeout: '3s' }),
    clusterSelector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] },
  });
});

const hive = (name, options) => addHiveCluster(world.hub, { name, kubeconfig, ...options });
const patchDeployment = (name, spec) => world.hub.patch(ClusterDeployment.named(name, name), { spec });
const setAdminKubeconfig = (name, text) =>
  world.hub.patch(Secret.named(`${name}-admin-kubeconfig`, name), { data: encoded({ kubeconfig: text }) });

describe('an installed Hive cluster', () => {
  test('gets the klusterlet, is reported overdue while no agent runs, and finishes once one does', async () => {
    await hive('east', { kubeconfig: renderKubeconfig(east.endpoint) });

    const overdue = await world.reach('import:east', { ...APPLIED, health: 'Stuck', cause: 'Agent has sent no CSR' });
    expect(overdue).toMatchObject({ step: "Waiting for the agent's CSR", nextAction: expect.stringContaining('pods') });
    expect((await east.client.get(Klusterlet.named('klusterlet'))).spec).toMatchObject({
      clusterName: 'east',
      namespace: AGENT_NAMESPACE,
      deployOption: { mode: 'Singleton' },
    });
    expect(await importConditionOf(world, 'east')).toMatchObject({
      status: 'False',
      reason: 'ManagedClusterImporting',
      message: 'Importing resources are applied, wait for resources be available',
    });

    agent.start();

    await world.reach('import:east', IMPORTED);
    expect(await importConditionOf(world, 'east')).toMatchObject({ status: 'True', reason: 'ManagedClusterImported' });
    const { metadata, status } = await clusterOn(world, 'east');
    expect(metadata).toMatchObject({
      labels: { name: 'east' },
      annotations: { 'open-cluster-management/created-via': 'hive' },
    });
    expect(metadata.finalizers).toContain(CLEANUP_FINALIZER);
    expect(status.conditions).toHaveLength(4);
    expect(await world.hub.get(Secret.named('east-admin-kubeconfig', 'east'))).toBeDefined();
    expect((await world.hub.list(Event)).map(({ reason }) => reason)).toContain('ManagedClusterImported');
  });

  test('is given a priority class once it has reported its version', async () => {
    await eventually(async () =>
      expect((await east.client.get(operator)).spec.template.spec.priorityClassName).toBe('klusterlet-critical'),
    );
  });

  test('costs no write on later passes', async () => {
    expect(
      await world.writesDuring(async () => void [await world.pass('import:east'), await world.pass('import:east')]),
    ).toEqual([]);
  });

  test('is not woken by changes that do not concern it', async () => {
    const woken = await world.wokenBy(['import:east'], async () => {
      for (let count = 0; count < 20; count++)
        await world.annotate(ManagedCluster.named('east'), { 'example.com/count': `${count}` });
      await world.hub.create(Secret.named('unrelated', 'east'));
    });
    expect(woken).toEqual([]);
  });

  test('has its hub objects repaired', async () => {
    await world.hub.delete(await world.hub.get(bootstrapBindingOf('east')));
    await world.hub.patch(klusterletWorkOf('east'), { spec: { deleteOption: { propagationPolicy: 'Foreground' } } });

    await eventually(async () => {
      expect(await world.hub.get(bootstrapBindingOf('east'))).toBeDefined();
      expect((await world.hub.get(klusterletWorkOf('east'))).spec.deleteOption).toEqual({
        propagationPolicy: 'Orphan',
      });
    });
    await world.reach('import:east', IMPORTED);
  });

  test('is applied again only on request, or under the ImportAndSync strategy', async () => {
    const removeOperator = async () => east.client.delete(await east.client.get(operator));
    await eventually(async () => expect(isApplied(await world.hub.get(klusterletWorkOf('east')))).toBe(true));
    await world.quiet();
    await removeOperator();
    await world.pass('import:east');
    expect(await east.client.get(operator)).toBeUndefined();

    await world.annotate(ManagedCluster.named('east'), { [IMMEDIATE]: '' });
    await eventually(async () =>
      expect((await clusterOn(world, 'east')).metadata.annotations[IMMEDIATE]).toBe('Completed'),
    );
    await removeOperator();

    const strategy = await world.hub.create({
      ...ConfigMap.named('import-controller-config', 'fleetwright'),
      data: { autoImportStrategy: 'ImportAndSync' },
    });
    await eventually(async () => expect(await east.client.get(operator)).toBeDefined());
    await world.reach('import:east', IMPORTED);
    expect(await world.writesDuring(() => world.pass('import:east'))).toEqual([]);
    await world.hub.delete(strategy);
  });

  test('cannot be imported a second time under another name', async () => {
    await hive('impostor', { kubeconfig: renderKubeconfig(east.endpoint) });

    await world.reach('import:impostor', { phase: 'ImportFailed', cause: 'Cluster has another name' });
    expect((await east.client.get(Klusterlet.named('klusterlet'))).spec.clusterName).toBe('east');
  });

  test('keeps its works frozen and read-only while import is disabled', async () => {
    const { spec } = await world.hub.get(klusterletWorkOf('east'));
    await world.annotate(ManagedCluster.named('east'), {
      [DISABLE]: '',
      'open-cluster-management/nodeSelector': '{"a":"b"}',
    });

    await eventually(async () => {
      for (const work of [klusterletWorkOf('east'), crdWorkOf('east')]) {
        const { manifestConfigs, workload } = (await world.hub.get(work)).spec;
        expect(manifestConfigs.map(({ updateStrategy }) => updateStrategy.type)).toEqual(
          workload.manifests.map(() => 'ReadOnly'),
        );
      }
    });
    expect((await world.hub.get(klusterletWorkOf('east'))).spec.workload).toEqual(spec.workload);

    await world.annotate(ManagedCluster.named('east'), { [DISABLE]: null });
    await eventually(async () =>
      expect((await east.client.get(operator)).spec.template.spec.nodeSelector).toEqual({ a: 'b' }),
    );
  });
});

describe('a gate holds the import until it opens', () => {
  const metadata = (name) => ({
    clusterID: name,
    infraID: name,
    adminKubeconfigSecretRef: { name: `${name}-admin-kubeconfig` },
  });
  const missingSecret = { clusterMetadata: { ...metadata('x'), adminKubeconfigSecretRef: { name: 'later' } } };
  test.each([
    ['Not installed yet', { spec: { installed: false } }, (name) => patchDeployment(name, { installed: true })],
    [
      'Not claimed yet',
      { spec: { clusterPoolRef: { namespace: 'pools', poolName: 'a' } } },
      (name) => patchDeployment(name, { clusterPoolRef: { claimedTimestamp: '2030-01-01T00:00:00Z' } }),
    ],
    [
      'No cluster metadata',
      { spec: { clusterMetadata: undefined } },
      (name) => patchDeployment(name, { clusterMetadata: metadata(name) }),
    ],
    [
      'Admin kubeconfig missing',
      { spec: missingSecret },
      (name) => world.hub.create({ ...Secret.named('later', name), data: encoded({ kubeconfig }) }),
    ],
    [
      'Import disabled',
      { annotations: { [DISABLE]: 'false' } },
      (name) => world.annotate(ManagedCluster.named(name), { [DISABLE]: null }),
    ],
  ])('%s', async (cause, options, open) => {
    const name = cause.toLowerCase().replaceAll(' ', '-');
    const requestsBefore = emptyClusters.requests.length;
    await hive(name, options);

    await world.reach(`import:${name}`, { phase: 'Waiting', cause });
    expect(await importConditionOf(world, name)).toMatchObject({
      reason: 'ManagedClusterWaitForImporting',
      message: 'Wait for importing',
    });
    expect(emptyClusters.requests).toHaveLength(requestsBefore);

    await open(name);
    await world.reach(`import:${name}`, APPLIED);
    expect(emptyClusters.requests.at(-1)).toBe('POST /apis/operator.open-cluster-management.io/v1/klusterlets');
  });
});

test.each([
  ['assisted-installer', { spec: { platform: { agentBareMetal: { agentSelector: {} } } } }],
  ['discovery', { annotations: { 'open-cluster-management/created-via': 'discovery' } }],
  ['other', { spec: { installed: false } }],
])('created-via becomes %s', async (via, options) => {
  await hive(`via-${via}`, options);
  await world.reach(`import:via-${via}`, { phase: via === 'other' ? 'Waiting' : 'ManifestsApplied' });
  expect((await clusterOn(world, `via-${via}`)).metadata.annotations['open-cluster-management/created-via']).toBe(via);
});

test("an auto-import secret wins over Hive's kubeconfig", async () => {
  await hive('both', { kubeconfig: 'not a kubeconfig', spec: { installed: false } });
  await addAutoImportSecret(world, 'both', { kubeconfig });
  await world.reach('import:both', APPLIED);

  await patchDeployment('both', { installed: true });
  await world.quiet();
  expect(await world.pass('import:both')).toMatchObject(APPLIED);
});

test('a cluster outside clusterSelector is not touched, even when its workflow is started by hand', async () => {
  const token = await world.tokenFor('starter', [
    { apiGroups: ['*'], resources: ['managedclusters'], verbs: ['patch'] },
  ]);
  const writes = await world.writesDuring(async () => {
    await hive('skipped', { labels: { skip: 'yes' } });
    await world.quiet();
    expect(await world.status('import:skipped')).toBeUndefined();
    await world.rest('POST', '/v1/workflows', { token, body: { id: 'import:skipped' } });
    await world.reach('import:skipped', { phase: 'NotSelected' });
  });
  expect(writes).toEqual([]);

  await editMetadata(world.hub, ManagedCluster.named('skipped'), { labels: { skip: null } });
  await world.reach('import:skipped', APPLIED);
});

test("the old finalizer leaves a deleting ClusterDeployment only after Hive's", async () => {
  await hive('legacy');
  const deployment = await editMetadata(world.hub, ClusterDeployment.named('legacy', 'legacy'), {
    addFinalizers: [CLEANUP_FINALIZER, 'hive.openshift.io/deprovision'],
  });
  await world.reach('import:legacy', APPLIED);
  await world.hub.delete(deployment);
  await world.pass('import:legacy');
  expect((await world.hub.get(deployment)).metadata.finalizers).toHaveLength(2);

  await editMetadata(world.hub, deployment, { removeFinalizers: ['hive.openshift.io/deprovision'] });
  await eventually(async () => expect(await world.hub.get(deployment)).toBeUndefined());
});

describe('a credential that does not work', () => {
  test('never runs its command, is named, and recovers once corrected', async () => {
    const trace = join(world.sandbox.directory, 'command-ran');
    const config = JSON.parse(kubeconfig.slice(4));
    config.users[0].user.exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [trace] };
    await hive('plugin', { kubeconfig: JSON.stringify(config) });

    await world.reach('import:plugin', {
      phase: 'ImportFailed',
      cause: 'Invalid kubeconfig',
      blockedBy: 'Secret plugin/plugin-admin-kubeconfig',
    });
    expect(await importConditionOf(world, 'plugin')).toMatchObject({
      reason: 'ManagedClusterImportFailed',
      message: expect.stringMatching(/^AutoImportSecretInvalid plugin\/plugin-admin-kubeconfig; .*exec/),
    });
    expect(existsSync(trace)).toBe(false);

    await setAdminKubeconfig('plugin', kubeconfig);
    await world.reach('import:plugin', APPLIED);
  });

  test.each([
    ['Invalid YAML', () => 'token: "planted-secret\nkey: [', /^AutoImportSecretInvalid .*line \d/],
    [
      'Credentials rejected',
      () => renderKubeconfig({ ...emptyClusters.endpoint, token: 'planted-secret' }),
      /^AutoImportSecretInvalid .*please check its permission/,
    ],
    [
      'Permission denied',
      async () => renderKubeconfig(await east.endpointFor('nobody')),
      /please check its permission.*nobody/,
    ],
    [
      'TLS certificate not trusted',
      () => renderKubeconfig({ ...emptyClusters.endpoint, ca: east.authority.cert }),
      /^Try to import managed cluster/,
    ],
    [
      'API server unreachable',
      async () => renderKubeconfig({ server: await deadServer(), token: 'planted-secret' }),
      /^Try to import.*ECONNREFUSED/,
    ],
  ])('reports "%s"', async (cause, makeKubeconfig, message) => {
    const name = cause.toLowerCase().replaceAll(' ', '-');
    await hive(name, { kubeconfig: await makeKubeconfig() });

    const status = await world.reach(`import:${name}`, { health: 'Stuck', phase: 'ImportFailed', cause });
    expect(status).toMatchObject({ retryAt: expect.any(String), nextAction: expect.any(String) });
    expect((await importConditionOf(world, name)).message).toMatch(message);
    await eventually(async () => expect((await world.list({ cause })).map(({ cluster }) => cluster)).toEqual([name]));
  });

  test('recovers on its own timer when only the cluster has changed', async () => {
    await hive('granted-later', {
      kubeconfig: renderKubeconfig(await east.endpointFor('late', ['latecomers'])),
      annotations: { [IMMEDIATE]: '' },
    });
    await world.reach('import:granted-later', { cause: 'Permission denied' });
    agent.stop();

    await world.tokenFor('all', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }], east);
    await east.client.patch(
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', metadata: { name: 'test:all' } },
      { subjects: [{ kind: 'Group', name: 'latecomers' }] },
    );

    await world.reach('import:granted-later', APPLIED);
    expect((await east.client.get(Klusterlet.named('klusterlet'))).spec.clusterName).toBe('granted-later');
  });
});

test('a wrong annotation is named, and nothing is rendered from it', async () => {
  await hive('typo', { annotations: { 'import.open-cluster-management.io/klusterlet-namespace': 'kube-system' } });

  await world.reach('import:typo', {
    cause: 'Invalid annotation',
    message: expect.stringContaining('klusterlet-namespace'),
  });
  expect(await world.hub.get(importSecretOf('typo'))).toBeUndefined();
});

test("someone else's Secret with the import Secret's name is left as it is", async () => {
  await world.hub.create(Namespace.named('taken'));
  const foreign = await world.hub.create({ ...importSecretOf('taken'), data: encoded({ mine: 'yes' }) });
  await world.hub.create({ ...ManagedCluster.named('taken'), spec: { hubAcceptsClient: true } });

  await world.reach('import:taken', { cause: 'Name already taken', blockedBy: 'Secret taken/taken-import' });
  expect(await world.hub.get(foreign)).toEqual(foreign);
});

test('no token, key or kubeconfig is in any history or log', async () => {
  const recorded = await world.everythingRecorded();
  const { token } = bootstrapOf(await importManifestsOf(world, 'east'));

  expect(recorded).toContain('Apply the klusterlet to the cluster');
  for (const secret of [
    'planted-secret',
    token,
    emptyClusters.endpoint.token,
    'PRIVATE KEY',
    'LS0tLS1CRUdJTi',
    'client-key-data',
  ]) {
    expect(recorded).not.toContain(secret);
  }
});
