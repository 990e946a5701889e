import { readFile } from 'node:fs/promises';
import { request } from 'node:https';
import { Klusterlet } from '../../activities/import/kinds.ts';
import { importSecretOf } from '../../activities/import/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { Deployment, Namespace } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { rule } from '../../kube/rbac.ts';
import { auditedRequests, isWrite } from '../../sandbox/audit.ts';
import { addHiveCluster } from '../../sandbox/hive.ts';
import { deadServer } from '../support/dead-server.js';
import { eventually } from '../support/eventually.js';
import { distPath, fleetwright } from '../support/fleetwright.js';
import { addCluster, APPLIED, bootstrapOf, clusterOn, importConfig, importManifestsOf } from '../support/import.js';
import { useWorld } from '../support/world.js';

const DEAD = ['dead-1', 'dead-2', 'dead-3'];

let east, configFile;
const world = useWorld({ clusters: { east: { controllers: false, auditedUsers: ['installer'] } } }, async () => {
  east = world.clusters.east;
  configFile = await world.file(importConfig(world));
  await addHiveCluster(world.hub, {
    name: 'east',
    kubeconfig: renderKubeconfig(await east.endpointFor('installer', ['system:masters'])),
    labels: { env: 'prod' },
  });
  const nowhere = renderKubeconfig({ server: await deadServer(), token: 'a' });
  for (const name of DEAD) await addHiveCluster(world.hub, { name, kubeconfig: nowhere, labels: { env: 'lab' } });
});

const json = async (...args) => JSON.parse((await world.cli(...args, '-o', 'json')).stdout);
const dryRun = () =>
  fleetwright(['run', '--config', configFile, '--dry-run'], {
    env: { ...world.env, KUBECONFIG: world.serviceKubeconfig },
  }).done;

describe('doctor', () => {
  test('passes on a hub that is ready', async () => {
    expect(await world.cli('doctor', '--config', configFile)).toMatchObject({
      code: 0,
      stdout: expect.not.stringMatching(/WARNING|FAILED/),
    });
  });

  test('names each finding with its fix', async () => {
    const labels = { app: 'a' };
    const rival = await world.hub.create({
      ...Deployment.named('managedcluster-import-controller-v2', 'default'),
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } },
      },
    });
    await world.tokenFor('reader', [rule('*', ['*'], ['get', 'list', 'watch'])]);
    const file = await world.file({ import: {}, clusterSelector: { matchLabels: { no: 'match' } } });

    const { code, stdout } = await world.cli(
      'doctor',
      '--config',
      file,
      '--as',
      'system:serviceaccount:default:reader',
      '-o',
      'json',
    );

    expect(code).toBe(1);
    expect(JSON.parse(stdout).items.filter(({ level }) => level !== 'ok')).toMatchObject([
      { check: 'clusterSelector', level: 'warning', message: 'selects 0 of 4 clusters' },
      {
        check: 'permissions',
        message: expect.stringContaining('create tokenreviews'),
        fix: expect.stringContaining('core.yaml'),
      },
      { check: 'import: permissions', level: 'failed' },
      { check: 'import: other controllers', level: 'warning', message: expect.stringContaining(rival.metadata.name) },
      { check: 'import: settings', fix: expect.stringContaining('import.hubUrl') },
    ]);
  });
});

test('a dry run reports a whole import and writes to no cluster, nor to the real Temporal', async () => {
  const { code, stdout } = await dryRun();

  expect(code).toBe(0);
  const [onHub, onEast] = [world.hubCluster, east].map(({ endpoint }) =>
    stdout.split('\n\n').find((part) => part.startsWith(`On ${endpoint.server}:`)),
  );
  expect(onHub.split('\n')).toContain('  create ManifestWork east/east-klusterlet');
  expect(onHub).toMatch(/update ManagedCluster east\n( {6}.*\n)* {6}\+ metadata.labels.name: "east"/);
  expect(onEast).toMatch(
    /create Deployment open-cluster-management-agent\/klusterlet\n.*create Klusterlet klusterlet/s,
  );
  expect(stdout).toMatch(/import:dead-1 .*API server unreachable/);
  for (const cluster of [world.hubCluster, east]) expect((await auditedRequests(cluster)).filter(isWrite)).toEqual([]);
  expect(await world.hub.get(Namespace.named('fleetwright'))).toBeUndefined();
  expect(await east.client.get(Klusterlet.named('klusterlet'))).toBeUndefined();
  expect((await world.temporal.workflow.count('')).count).toBe(0);
});

describe('with Fleetwright running', () => {
  let config;
  beforeAll(async () => {
    config = { ...importConfig(world), webUi: world.temporalServer.uiUrl };
    await world.run(config);
    await world.reach('import:east', APPLIED);
    await eventually(async () => expect(await world.list({ health: 'Stuck' })).toHaveLength(3));
  });

  test('a dry run of a changed setting shows the change, without the token', async () => {
    configFile = await world.file(importConfig(world, { hubUrl: 'https://moved.example' }));
    const before = await world.hub.get(importSecretOf('east'));

    const { stdout } = await dryRun();

    expect(stdout).toMatch(
      /update ManifestWork east\/east-klusterlet\n +~ spec.workload.manifests\[\d+\].data.kubeconfig: \(hidden\) -> \(hidden\)/,
    );
    expect(stdout).not.toContain(bootstrapOf(await importManifestsOf(world, 'east')).token);
    expect(await world.hub.get(before)).toEqual(before);
  });

  test('why groups the fleet by cause, worst first, with a next action and a link', async () => {
    const { code, stdout } = await world.cli('why', '--exit-code');

    expect(code).toBe(3);
    expect(stdout).toMatch(
      /^3 clusters: API server unreachable \(import, stuck\)\n.*Blocked by: +Secret dead-.*Next action: +Check that the API server is up.*1 cluster: Waiting for the agent's CSR/s,
    );
    const [{ link }] = (await json('why', 'dead-2')).items;
    expect(link).toBe(`${world.temporalServer.uiUrl}/namespaces/default/workflows/import%3Adead-2`);
  });

  test('status selects by label, widens, and has exit codes', async () => {
    expect(await world.cli('status', '-l', 'env=prod', '--exit-code')).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/^WORKFLOW.*\nimport:east .*\n$/),
    });
    expect(await world.cli('status', '-l', 'env in (lab)', '-o', 'wide', '--watch', '--exit-code')).toMatchObject({
      code: 3,
    });
    expect((await world.cli('status', '-l', 'env=lab', '-o', 'wide')).stdout).toContain(
      'Secret dead-3/dead-3-admin-kubeconfig',
    );
  });

  test('status --watch prints a plain line for each change when piped', async () => {
    const watching = fleetwright(['status', '--watch'], { env: world.env });
    await eventually(() => expect(watching.stdout).toContain('import:east'));
    await addCluster(world, 'late');

    await eventually(() => expect(watching.stdout).toMatch(/import:late .*No credentials/));
    const { stdout } = await watching.stop();
    expect([stdout.match(/import:east/g).length, stdout.includes('\u001b')]).toEqual([1, false]);
  });

  test('a selector pauses and resumes many, and detaches only with a yes', async () => {
    expect(await world.cli('pause', '-l', 'env=lab', '--reason', 'rack move')).toMatchObject({
      code: 0,
      stderr: 'env=lab matches 3: dead-1, dead-2, dead-3\n',
    });
    for (const name of DEAD) expect(await world.status(`import:${name}`)).toMatchObject({ health: 'Paused' });
    await world.cli('resume', '-l', 'env=lab');

    expect(await world.cli('detach', '-l', 'env=lab')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('needs --yes'),
    });
    expect(await world.cli('detach', '-l', '', '--yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot read ""'),
    });
    expect(await world.hub.list(ManagedCluster)).toHaveLength(5);

    expect((await world.cli('detach', '-l', 'env=lab', '--yes', '--wait')).code).toBe(0);
    await eventually(async () => expect(await clusterOn(world, 'dead-1')).toBeUndefined());
  });

  test('history outlives the workflow, names the user, and marks a raw signal', async () => {
    await world.signalWorkflow('import:late', 'pause');
    await world.reach('import:late', { health: 'Paused' });

    expect((await json('history', 'import:dead-2')).items).toMatchObject([
      { target: 'dead-2', action: 'pause', by: 'admin', details: { reason: 'rack move' } },
      { action: 'resume', by: 'admin' },
      { target: 'import:dead-2', action: 'detach', by: 'admin' },
    ]);
    const lines = (await world.cli('history', '-o', 'jsonl')).stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toHaveLength(10);
    expect(lines).toContainEqual(
      expect.objectContaining({ target: 'import:late', by: 'Temporal signal (unauthenticated)' }),
    );
  });

  test('metrics cover phases, steps, requests, watches, expiries and the SDK, and name no cluster', async () => {
    const { body } = await eventually(async () => {
      const response = await world.rest('GET', '/metrics');
      expect(response.body).toContain(
        'fleetwright_workflows{family="import",health="Paused",phase="Paused",cause=""} 1',
      );
      return response;
    });

    for (const series of [
      'step_duration_seconds_count{step="installAgent",outcome="failed"}',
      'kubernetes_requests_total{method="POST",code="201"}',
      'watch_age_seconds{kind="ManagedCluster"}',
      'next_expiry_timestamp_seconds{family="import"}',
      'leader 1',
    ]) {
      expect(body).toContain(`fleetwright_${series}`);
    }
    expect(body).toContain('temporal_workflow_task_execution_latency');
    expect(body).not.toMatch(/\beast\b|dead-/);
    for (const [name] of (await readFile(distPath('../deploy/alerts.yaml'), 'utf8')).matchAll(/fleetwright_\w+/g))
      expect(body).toContain(`# TYPE ${name} `);
  });

  test('the OpenAPI document describes the routes from their schemas', async () => {
    const { paths } = (await world.rest('GET', '/openapi.json')).body;

    expect(paths['/v1/workflows/{id}/pause'].post.requestBody).toMatchObject({
      required: false,
      content: { 'application/json': { schema: { properties: { reason: { maxLength: 500 } } } } },
    });
    expect(paths['/v1/workflows'].get.parameters.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['phase', 'pageToken']),
    );
  });

  test('REST serves TLS, and refuses too many requests', async () => {
    const { cert, key } = await world.hubCluster.authority.issue({ commonName: 'api' });
    const tls = { certFile: await world.file(cert), keyFile: await world.file(key) };
    const api = await world.run(
      { ...config, api: { listen: '127.0.0.1:0', tls, requestsPerSecond: 2 } },
      { args: ['--roles', 'api'], until: 'started' },
    );
    const get = () =>
      new Promise((resolve, reject) =>
        request(`${api.started.api}/v1/workflows`, { ca: world.hubCluster.authority.cert }, (response) =>
          resolve(response.resume()),
        )
          .on('error', reject)
          .end(),
      );

    const responses = await Promise.all(Array.from({ length: 30 }, get));

    expect(new Set(responses.map(({ statusCode }) => statusCode))).toEqual(new Set([401, 429]));
    expect(responses.find(({ statusCode }) => statusCode === 429).headers).toMatchObject({
      'retry-after': '1',
      'content-type': expect.stringContaining('problem+json'),
    });
    await api.stop();
  });

  test('why names a stopped Fleetwright as the cause', async () => {
    await world.services[0].stop();

    const { faults } = await json('why');

    expect(faults.map(({ cause }) => cause)).toEqual(['No watcher is leading', 'No worker is answering']);
  });

  test('why names a failing workflow task, and the previous build takes the workflow back', async () => {
    const code = await readFile(distPath('workflow-bundle.js'), 'utf8');
    const bundle = await world.file(
      code.replace('const memory = carried?.memory ?? {};', "if (key === 'east') throw new TypeError('a bug'); $&"),
      'buggy.js',
    );
    await world.run(config, { args: ['--workflow-bundle', bundle] });

    await eventually(
      async () =>
        expect((await json('why', 'east')).items).toMatchObject([{ health: 'Stuck', cause: 'Workflow task failing' }]),
      90_000,
    );

    await world.service.stop();
    await world.run(config);
    await world.reach('import:east', { ...APPLIED, health: 'Progressing' });
  });
});
