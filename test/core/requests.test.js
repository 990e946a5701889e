import { Klusterlet } from '../../activities/import/kinds.ts';
import { ClusterDeployment } from '../../activities/import/kinds.ts';
import { importSecretOf } from '../../activities/import/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { Secret } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { rule } from '../../kube/rbac.ts';
import { addHiveCluster } from '../../sandbox/hive.ts';
import { eventually } from '../support/eventually.js';
import { addCluster, APPLIED, clusterOn, importConfig } from '../support/import.js';
import { summaryOf, useWorld } from '../support/world.js';

const PAUSED = { health: 'Paused' };
const WAITING = { phase: 'Waiting' };
const onClusters = (verbs, names) => [rule('cluster.open-cluster-management.io', ['managedclusters'], verbs, names)];

const world = useWorld({ clusters: { east: { controllers: false } } }, () => world.run(importConfig(world)));

async function waitingCluster(name) {
  await addCluster(world, name);
  await world.reach(`import:${name}`, WAITING);
  return `import:${name}`;
}

describe('signals', () => {
  test("a pause sent with Temporal's CLI holds an import, and resume releases it", async () => {
    const { east } = world.clusters;
    await addHiveCluster(world.hub, {
      name: 'east',
      kubeconfig: renderKubeconfig(east.endpoint),
      spec: { installed: false },
    });
    await world.reach('import:east', WAITING);

    await world.temporalCli('workflow', 'signal', '--workflow-id', 'import:east', '--name', 'pause');
    await world.reach('import:east', { ...PAUSED, facts: { pausedBy: 'Temporal signal (unauthenticated)' } });
    const writes = await world.writesDuring(async () => {
      await world.hub.patch(ClusterDeployment.named('east', 'east'), { spec: { installed: true } });
      await world.hub.delete(await world.hub.get(importSecretOf('east')));
      await world.pass('import:east');
    });
    expect(writes).toEqual([]);
    expect(await east.client.get(Klusterlet.named('klusterlet'))).toBeUndefined();

    await world.temporalCli('workflow', 'signal', '--workflow-id', 'import:east', '--name', 'resume');
    await world.reach('import:east', APPLIED);
    expect(await east.client.get(Klusterlet.named('klusterlet'))).toBeDefined();
  });

  test.each([
    ['pause', { until: 'tomorrow' }, /until: must be a time/],
    ['pause', { until: '2001-01-01T00:00:00Z' }, /is in the past/],
    ['detach', { force: 'yes' }, /force/],
    ['detach', 'please', /detach request/],
    ['detach', new Uint8Array([255, 0]), /detach request/],
    ['approve', { revision: 'a' }, /takes no approve/],
  ])('a %s signal with %j is reported and changes nothing', async (name, payload, message) => {
    const writes = await world.writesDuring(async () => {
      await world.signalWorkflow('import:east', name, payload);
      await world.reach('import:east', { ...APPLIED, rejectedSignal: expect.stringMatching(message) });
    });
    expect(writes).toEqual([]);
  });

  test('a payload that is not JSON at all does not break the workflow', async () => {
    await world.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: 'import:east' },
      signalName: 'pause',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{oops') }] },
    });
    await world.reach('import:east', { ...APPLIED, rejectedSignal: expect.stringMatching(/pause request/) });
  });

  test('a pause ends by itself at its expiry', async () => {
    const id = await waitingCluster('expiring');
    await world.signalWorkflow(id, 'pause', { reason: 'short', until: new Date(Date.now() + 12_000).toISOString() });
    await eventually(async () =>
      expect((await clusterOn(world, 'expiring')).metadata.annotations['fleetwright.io/paused-import']).toContain(
        'short',
      ),
    );

    await eventually(async () => {
      const summaries = (await world.history(id)).filter((event) => event.timerStartedEventAttributes).map(summaryOf);
      expect(summaries).toContain('"The pause expires"');
    });
    await world.reach(id, WAITING);
  });

  test('a pause, its reason and its age survive continue-as-new', async () => {
    const id = await waitingCluster('long-lived');
    await world.signalWorkflow(id, 'pause', { reason: 'audit' });
    const { since } = await world.reach(id, PAUSED);
    const runId = async () => (await world.temporal.workflow.getHandle(id).describe()).runId;
    const first = await runId();

    while ((await runId()) === first)
      await Promise.all(Array.from({ length: 50 }, () => world.signalWorkflow(id, 'wake')));

    await world.reach(id, { ...PAUSED, message: 'audit', since });
  });

  test("a user's text stays text in the Web UI's details", async () => {
    const id = await waitingCluster('markdown');
    await world.signalWorkflow(id, 'pause', { reason: '![x](http://a.example)\n# <b>' });
    await world.reach(id, PAUSED);

    const { currentDetails } = await world.temporal.workflow.getHandle(id).query('__temporal_workflow_metadata');
    expect(currentDetails).toContain('### Paused');
    expect(currentDetails).toContain(String.raw`\!\[x\]\(http\://a\.example\) \# \<b\>`);
  });
});

describe('annotations set with kubectl', () => {
  test('pause a cluster, and "false" does not', async () => {
    const id = await waitingCluster('by-hand');
    await world.annotate(ManagedCluster.named('by-hand'), { 'fleetwright.io/paused': 'upgrading the network' });
    await world.reach(id, { ...PAUSED, message: 'upgrading the network', nextAction: 'fleetwright resume by-hand' });

    await world.annotate(ManagedCluster.named('by-hand'), { 'fleetwright.io/paused': 'false' });
    await world.reach(id, WAITING);
  });

  test('detach only with a value that plainly says so', async () => {
    const id = await waitingCluster('unsure');
    await world.annotate(ManagedCluster.named('unsure'), { 'fleetwright.io/detach': 'no' });
    expect(await world.pass(id)).toMatchObject(WAITING);

    await world.annotate(ManagedCluster.named('unsure'), { 'fleetwright.io/detach': 'true' });
    await world.reach(id, { phase: 'Detached' });
    expect(await clusterOn(world, 'unsure')).toBeUndefined();
  });
});

describe('the CLI', () => {
  test('pauses in the name of the hub user, shows it, and resumes', async () => {
    const id = await waitingCluster('cli');
    expect(await world.cli('pause', 'cli', '--reason', 'red \u001b[31malert', '--until', '2h')).toMatchObject({
      code: 0,
      stdout: 'Paused import:cli\n',
      stderr: '',
    });
    expect(await world.status(id)).toMatchObject({
      ...PAUSED,
      facts: { pausedBy: 'admin', pausedUntil: expect.any(String) },
    });

    const { stdout } = await world.cli('status', 'cli');
    expect(stdout).toMatch(/import:cli: Paused.*Message: +red {2}\[31malert/s);
    expect((await world.cli('resume', id)).stderr).toContain('fleetwright resume cli');
    expect(await world.cli('resume', 'cli')).toMatchObject({ code: 0, stderr: '' });
    await world.reach(id, WAITING);
  });

  test('lists workflows by filter', async () => {
    const { stdout } = await world.cli('status', '--phase', 'ManifestsApplied', '-o', 'json');
    expect(JSON.parse(stdout).items).toMatchObject([{ id: 'import:east', family: 'import', cluster: 'east' }]);
    expect((await world.cli('status', '--cause', "x' OR FleetFamily = 'import")).stdout).toBe('No workflows found.\n');
  });

  test.each([
    [['status', 'nowhere'], /no workflow is running for nowhere/],
    [['pause', 'import:nowhere'], /no workflow is running/],
    [['pause', 'nowhere'], /ManagedCluster nowhere does not exist/],
    [['pause', 'bogus:east'], /is not a workflow id/],
    [['pause', '../namespaces/east'], /not a valid Kubernetes name/],
    [['pause', 'east', '--until', 'soon'], /--until: must be a duration/],
  ])('explains %j', async (args, message) => {
    expect(await world.cli(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  test("refuses a kubeconfig that is not this Temporal's hub", async () => {
    const result = await world.cli('detach', 'east', '--kubeconfig', world.clusters.east.kubeconfigFile);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('serves another hub') });
  });
});

describe('REST', () => {
  const ROUTES = [
    ['GET', '/v1/workflows'],
    ['POST', '/v1/workflows', { id: 'import:east' }],
    ...['/workflows/import:east', '/workflows/import:east/history', '/workflows/east/history', '/why', '/clusters'].map(
      (path) => ['GET', `/v1${path}`],
    ),
    ...['pause', 'resume', 'detach', 'approve', 'wake'].map((name) => ['POST', `/v1/workflows/import:east/${name}`]),
    ['POST', '/v1/workflows/east/pause'],
    ['POST', '/v1/clusters', { name: 'new' }],
    ['GET', '/v1/clusters/east/manifests'],
  ];

  test('answers 401 without a valid token and 403 without the permission, and changes nothing', async () => {
    const token = await world.tokenFor('other', [
      ...onClusters(['*'], ['elsewhere']),
      rule('', [Secret.plural], ['get'], ['elsewhere']),
    ]);
    const writes = await world.writesDuring(async () => {
      for (const [method, path, body] of ROUTES) {
        const statuses = await Promise.all(
          [undefined, 'forged', token].map(async (token) => (await world.rest(method, path, { token, body })).status),
        );
        expect([path, ...statuses]).toEqual([path, 401, 401, 403]);
      }
    });
    expect(writes).toEqual([]);
    expect((await world.rest('GET', '/readyz')).status).toBe(200);
  });

  test('lets an editor pause but not detach, and records who did', async () => {
    const id = await waitingCluster('rest');
    const token = await world.tokenFor('editor', onClusters(['get', 'patch'], ['rest']));

    expect(await world.rest('POST', `/v1/workflows/${id}/pause`, { token, body: { reason: 'by REST' } })).toEqual({
      status: 202,
      body: { workflows: [id], confirmed: true },
    });
    expect((await world.rest('GET', `/v1/workflows/${id}`, { token })).body).toMatchObject({
      ...PAUSED,
      facts: { pausedBy: 'system:serviceaccount:default:editor' },
    });
    expect(await world.rest('POST', `/v1/workflows/${id}/detach`, { token })).toMatchObject({
      status: 403,
      body: { detail: expect.stringContaining('delete managedclusters rest') },
    });
    expect((await world.rest('POST', `/v1/workflows/${id}/resume`, { token })).status).toBe(202);
    await world.reach(id, WAITING);
  });

  test('lists in pages, and explains bad input', async () => {
    const token = await world.tokenFor('owner', onClusters(['*']));
    const call = (method, path, body) => world.rest(method, path, { token, body });
    const ids = [];
    for (let pageToken = ''; pageToken !== undefined;) {
      const { body } = await call(
        'GET',
        `/v1/workflows?limit=2&family=import${pageToken && `&pageToken=${pageToken}`}`,
      );
      ids.push(...body.items.map(({ id }) => id));
      pageToken = body.nextPageToken;
    }
    expect(ids.sort()).toEqual((await world.list()).map(({ id }) => id));

    expect(await call('GET', '/v1/workflows?colour=red')).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining('colour') },
    });
    expect((await call('GET', '/v1/workflows/import:nowhere')).status).toBe(404);
    expect((await call('POST', '/v1/workflows/import:east/pause', '{oops')).status).toBe(400);
    expect((await call('POST', '/v1/workflows/import:east/pause', { reason: 5 })).status).toBe(400);
    expect((await call('POST', '/v1/workflows', { id: 'nothing:east' })).status).toBe(400);
  });
});
