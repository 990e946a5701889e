import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { importSecretOf } from '../../activities/import/names.ts';
import { ClusterDeployment } from '../../activities/import/kinds.ts';
import { ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { installCrd, minimalCrd } from '../../kube/crd.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { incompatibleBundle } from '../../sandbox/other-build.ts';
import { freePort } from '../../sandbox/server-process.ts';
import { eventually } from '../support/eventually.js';
import { distPath, fleetwright, logged } from '../support/fleetwright.js';
import { addCluster, clusterOn, importConfig } from '../support/import.js';
import { useWorld } from '../support/world.js';

const PAUSED = { health: 'Paused' };
const WAITING = { phase: 'Waiting', health: 'Progressing' };

let config;
const world = useWorld({ hub: { crds: [ManagedCluster, ManifestWork].map((kind) => minimalCrd(kind)) } }, async () => {
  config = importConfig(world, { postponeDelete: '1h' });
  await world.run(config);
});

const describeRun = (id) => world.temporal.workflow.getHandle(id).describe();

async function waitingCluster(name) {
  await addCluster(world, name);
  await world.reach(`import:${name}`, WAITING);
}

test('an optional CRD that is missing is waited for', async () => {
  await waitingCluster('asleep');

  await installCrd(world.hub, minimalCrd(ClusterDeployment));
  await world.hub.create({ ...ClusterDeployment.named('asleep', 'asleep'), spec: { installed: false } });

  await world.reach('import:asleep', { cause: 'Not installed yet' });
});

test('a restart writes nothing, and catches up on what changed meanwhile', async () => {
  await waitingCluster('changed');
  const writes = await world.writesDuring(async () => {
    expect((await world.service.stop()).code).toBe(0);
    await world.annotate(ManagedCluster.named('changed'), { 'fleetwright.io/paused': 'true' });
    await world.run(config);
    await world.reach('import:changed', PAUSED);
    await world.pass('import:asleep');
  });
  expect(writes).toEqual([]);
});

test('a build with different workflow code takes over every run, with its unhandled signals', async () => {
  await Promise.all(['paused', 'signalled', 'resumed', 'detaching'].map(waitingCluster));
  await world.signalWorkflow('import:paused', 'pause', { reason: 'from the old build' });
  // Handled, and since overruled: forwarding it would pause the cluster again.
  await world.signalWorkflow('import:resumed', 'pause');
  await world.reach('import:resumed', PAUSED);
  await world.cli('resume', 'import:resumed');
  const postponed = {
    ...ManifestWork.named('slow', 'detaching', { annotations: { 'open-cluster-management/postpone-delete': '' } }),
    spec: { workload: { manifests: [ConfigMap.named('a', 'default')] } },
  };
  await world.hub.create(postponed);
  await world.signalWorkflow('import:detaching', 'detach');
  const { facts } = await world.reach('import:detaching', { cause: 'Deletion postponed' });

  const bundle = await world.file(await incompatibleBundle(distPath('workflow-bundle.js')), 'next-bundle.js');
  const old = world.service;
  const next = await world.run(config, { args: ['--workflow-bundle', bundle], until: 'started' });
  const { taskQueue } = next.started;
  await waitingCluster('overlap');
  expect((await describeRun('import:overlap')).taskQueue).not.toBe(taskQueue);
  expect(next.stderr).not.toContain('"leading"');

  const writes = await world.writesDuring(async () => {
    await old.stop('SIGKILL');
    await world.signalWorkflow('import:signalled', 'pause', { reason: 'nobody was listening' });
    await eventually(async () => {
      for (const { id } of await world.list()) expect([id, (await describeRun(id)).taskQueue]).toEqual([id, taskQueue]);
    });
    await world.reach('import:signalled', { ...PAUSED, message: 'nobody was listening' });
    await world.reach('import:paused', { ...PAUSED, message: 'from the old build' });
    await world.reach('import:resumed', WAITING);
    await world.reach('import:detaching', { cause: 'Deletion postponed', facts });
  });
  expect(writes).toEqual([
    'patch managedclusters /signalled',
    expect.stringMatching(/^create secrets fleetwright\/state-/),
  ]);
  expect((await world.history('import:asleep')).some((event) => event.timerFiredEventAttributes)).toBe(true);
  expect(next.stderr).not.toMatch(/nondetermin/i);

  await editMetadata(world.hub, postponed, { annotations: { 'open-cluster-management/postpone-delete': null } });
  await world.reach('import:detaching', { phase: 'Detached' });
});

test('a signal survives two upgrades in a row, when the build between them never ran it', async () => {
  await world.service.stop();
  await world.signalWorkflow('import:overlap', 'pause', { reason: 'handed down twice' });
  const unstaffed = await world.file(
    `// no worker runs this\n${await readFile(distPath('workflow-bundle.js'), 'utf8')}`,
    'unstaffed.js',
  );
  const watcherOnly = await world.run(config, { args: ['--workflow-bundle', unstaffed, '--roles', 'watcher'] });
  await eventually(async () =>
    expect((await describeRun('import:overlap')).taskQueue).toBe(watcherOnly.started.taskQueue),
  );
  await watcherOnly.stop();

  await world.run(config);

  await world.reach('import:overlap', { ...PAUSED, message: 'handed down twice' });
});

test('a workflow that someone terminates is started again', async () => {
  await world.reach('import:asleep', WAITING);
  await world.quiet();
  await world.temporal.workflow.getHandle('import:asleep').terminate();

  await world.reach('import:asleep', WAITING);
  await eventually(async () => expect(await world.list({ cluster: 'asleep' })).toMatchObject([WAITING]));
});

test('with an emptied Temporal database every workflow restarts, pauses hold and nothing is written', async () => {
  const before = await world.list();
  const writes = await world.writesDuring(async () => {
    await world.temporalServer.stop();
    world.temporalServer = await world.sandbox.addTemporal({
      database: 'emptied',
      isBare: true,
      port: Number(world.temporalServer.address.split(':')[1]),
    });
    await eventually(async () =>
      expect((await world.list()).map(({ id, phase }) => [id, phase])).toEqual(
        before.map(({ id, phase }) => [id, phase]),
      ),
    );
  });
  expect(writes).toEqual([]);
  await world.reach('import:paused', { ...PAUSED, message: 'from the old build' });
});

test('changes made after the hub has been down are picked up', async () => {
  const restart = await world.hubCluster.halt();
  await world.signalWorkflow('import:asleep', 'pause', { reason: 'sent while the hub was down' });
  await eventually(async () =>
    expect(await world.status('import:asleep')).toMatchObject({ cause: 'API server unreachable' }),
  );
  await restart();

  await world.reach('import:asleep', { ...PAUSED, message: 'sent while the hub was down' });
  await waitingCluster('after-outage');
  expect(await clusterOn(world, 'asleep')).toBeDefined();
});

test('with no Temporal address it runs its own, keeps its data, and leaves no process behind when killed', async () => {
  await world.service.stop();
  const port = await freePort();
  const args = [
    'run',
    '--config',
    await world.file({ ...config, api: { listen: '127.0.0.1:0' } }),
    '--data-dir',
    join(world.sandbox.directory, 'data'),
    '--temporal-port',
    `${port}`,
    '--ui-port',
    '0',
  ];
  const start = async () => {
    const service = fleetwright(args, { env: { KUBECONFIG: world.serviceKubeconfig } });
    world.services.push(service);
    return [service, await logged(service, 'watching the hub')];
  };
  const [first] = await start();
  await addCluster(world, 'embedded');
  await eventually(async () => expect(await world.hub.get(importSecretOf('embedded'))).toBeDefined());
  expect((await fetch((await logged(first, 'embedded Temporal started')).webUi)).status).toBe(200);

  await first.stop('SIGKILL');
  await eventually(() => freePort(port));

  const [, { running }] = await start();
  expect(running).toBeGreaterThan(5);
});
