import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { importSecretOf } from '../../activities/import/names.ts';
import { ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { ConfigMap, Namespace } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { fromBase64 } from '../../kube/objects.ts';
import { parseManifests } from '../../kube/yaml.ts';
import { startFaultProxy } from '../../sandbox/fault-proxy.ts';
import { HUB_CRDS } from '../../sandbox/hub-crds.ts';
import { listAll } from '../../starters/operations/statuses.ts';
import { missingSearchAttributes, registerSearchAttributes } from '../../starters/temporal/search-attributes.ts';
import { eventually } from '../support/eventually.js';
import { fleetwright, logged } from '../support/fleetwright.js';
import { addCluster, bootstrapOf, importConfig } from '../support/import.js';
import { useWorld } from '../support/world.js';

const WAITING = { phase: 'Waiting' };

let config;
const world = useWorld({ clusters: { otherHub: { crds: HUB_CRDS, controllers: false } } }, () => {
  config = { ...importConfig(world, { hubCa: world.hubCluster.authority.cert }), deployables: {} };
});

afterEach(() => Promise.all(world.services.map((service) => service.stop())));

async function workersOf(names) {
  const histories = await Promise.all(names.map((name) => world.history(`import:${name}`)));
  const identities = histories.flat().flatMap((event) => event.workflowTaskCompletedEventAttributes?.identity ?? []);
  return new Set(identities.map((identity) => parseInt(identity)));
}

async function addNamespace(name) {
  await world.temporalCli('operator', 'namespace', 'create', '--namespace', name);
  const count = () => world.temporalCli('workflow', 'count', '--namespace', name);
  await eventually(async () => expect(await count()).toMatchObject({ code: 0 }));
}

test('workers share the load, and when the leader dies another acts on what changed meanwhile', async () => {
  const leader = await world.run(config);
  const standby = await world.run(config, { until: 'started' });
  const names = Array.from({ length: 30 }, (_, index) => `shared-${index}`);
  await Promise.all(names.map((name) => addCluster(world, name)));
  for (const name of names) await world.reach(`import:${name}`, WAITING);
  expect(await workersOf(names)).toEqual(new Set([leader.pid, standby.pid]));

  await leader.stop('SIGKILL');
  await world.hub.delete(await world.hub.get(importSecretOf('shared-3')));
  await addCluster(world, 'meanwhile');

  await logged(standby, 'watching the hub');
  await world.reach('import:meanwhile', WAITING);
  await eventually(async () => expect(await world.hub.get(importSecretOf('shared-3'))).toBeDefined());
});

test('on a namespace without the search attributes, no request fails while Temporal learns of them', async () => {
  await addNamespace('bare');
  const env = { ...world.env, TEMPORAL_NAMESPACE: 'bare' };
  await addCluster(world, 'early');

  const service = await world.run(config, { env: { TEMPORAL_NAMESPACE: 'bare' }, until: 'started' });

  const status = () => fleetwright(['status', '--phase', 'Waiting'], { env }).done;
  expect(await status()).toMatchObject({ code: 0 });
  await eventually(async () => expect((await status()).stdout).toContain('import:early'));
  expect(service.stderr).not.toMatch(/"level":"(warn|error)"/);
});

test('of several that add the search attributes at once, each goes on only when it can use them', async () => {
  await addNamespace('contested');
  const temporal = new Client({ connection: world.temporal.connection, namespace: 'contested' });
  const registerAndList = async () => {
    await registerSearchAttributes(temporal);
    return listAll(temporal);
  };
  const justAfter = async () => {
    await eventually(async () => expect(await missingSearchAttributes(temporal)).toEqual([]));
    return registerAndList();
  };

  expect(await Promise.all([registerAndList(), registerAndList(), justAfter()])).toEqual([[], [], []]);
});

test("another hub is refused this hub's Temporal namespace, and in its own it leaves this hub's workflows alone", async () => {
  const ours = await world.run(config);
  const { otherHub } = world.clusters;
  const env = { ...world.env, KUBECONFIG: otherHub.kubeconfigFile };
  const intruder = fleetwright(['run', '--roles=worker', '--config', await world.file(config)], { env });
  expect(await intruder.done).toMatchObject({ code: 1, stderr: expect.stringContaining('serves another hub') });

  await world.temporalCli('operator', 'namespace', 'create', '--namespace', 'other');
  env.TEMPORAL_NAMESPACE = 'other';
  const theirs = await eventually(() => world.run(config, { env }), 90_000);
  await Promise.all([addCluster(world, 'twin'), addCluster({ hub: otherHub.client }, 'twin')]);
  await world.reach('import:twin', WAITING);
  await eventually(async () => expect(await otherHub.client.get(importSecretOf('twin'))).toBeDefined());
  expect(await fleetwright(['pause', 'twin'], { env }).done).toMatchObject({ code: 0 });

  expect(await world.pass('import:twin')).toMatchObject(WAITING);
  expect(await workersOf(['twin'])).toEqual(new Set([ours.pid]));
  expect(theirs.started.taskQueue).not.toBe(ours.started.taskQueue);
});

describe('with the hub behind a proxy', () => {
  let proxy;
  beforeAll(async () => {
    proxy = await startFaultProxy(
      world.hubCluster,
      await world.hubCluster.endpointFor('fleetwright', ['system:masters']),
    );
    world.sandbox.own(proxy.stop);
    world.serviceKubeconfig = await world.file(renderKubeconfig(proxy.endpoint));
  });

  /** Holds back the first request for `path`. Resolves, once it has come, to what lets it go. */
  const holdBack = (path) =>
    new Promise((resolve) => {
      proxy.fault = ({ url }) => {
        if (!url.includes(path) || url.includes('watch=true')) return undefined;
        proxy.fault = undefined;
        return { until: new Promise((release) => resolve(release)) };
      };
    });

  test('a step whose process stood still writes nothing, though it had found no pause', async () => {
    const service = await world.run(config);
    await world.hub.create(Namespace.named('late'));
    const held = holdBack('/namespaces/late/secrets');
    await addCluster(world, 'late');
    const release = await held;

    process.kill(service.pid, 'SIGSTOP');
    await world.annotate(ManagedCluster.named('late'), { 'fleetwright.io/paused': 'true' });
    await sleep(8000);
    release();
    process.kill(service.pid, 'SIGCONT');

    await world.reach('import:late', { health: 'Paused' });
    expect(service.stderr).toContain('Step interrupted');
    expect(await world.hub.get(importSecretOf('late'))).toBeUndefined();
  });

  test('an import does not fail because its new namespace has yet to get the root CA', async () => {
    proxy.fault = ({ url }) => (url.includes('/namespaces/young/configmaps/') ? { status: 404 } : undefined);
    await world.run(importConfig(world));

    const { stdout, stderr } = await world.cli('import', 'young', '--print');

    expect(stderr).not.toContain('not ready');
    const published = await world.hub.get(ConfigMap.named('kube-root-ca.crt', 'kube-system'));
    const bootstrap = bootstrapOf(parseManifests(stdout, 'the output'));
    expect(fromBase64(bootstrap['certificate-authority-data'])).toBe(published.data['ca.crt']);
  });

  test("a cluster's pause is confirmed only once a delivery that was under way has ended", async () => {
    await world.run(config);
    await world.addJoinedCluster('target');
    const held = holdBack('/namespaces/target/manifestworks?fieldManager');
    await world.hub.create({
      ...Deployable.named('settings', 'fleetwright'),
      spec: { template: ConfigMap.named('settings', 'default'), placement: { clusters: [{ name: 'target' }] } },
    });
    const release = await held;
    await eventually(async () => expect(await world.list({ family: 'deployable' })).toHaveLength(1));

    const pausing = world.cli('pause', 'target', '-o', 'json');
    await world.reach('import:target', { health: 'Paused' });
    expect(await Promise.race([pausing, sleep(1500, 'still waiting')])).toBe('still waiting');
    release();

    expect(JSON.parse((await pausing).stdout)).toMatchObject({ confirmed: true });
    expect(await world.hub.list(ManifestWork, { namespace: 'target' })).toHaveLength(1);
  });
});
