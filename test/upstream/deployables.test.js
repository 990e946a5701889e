import { IS_LOCAL } from '../../activities/deployables/names.ts';
import { ConfigMap, Namespace } from '../../kube/kinds.ts';
import { standInForDeployments } from '../../sandbox/stand-ins/deployments.ts';
import { upstreamManifests, upstreamPath } from '../../sandbox/upstream.ts';
import * as d from '../support/deployables.js';
import { useWorld } from '../support/world.js';

const quiet = { controllers: false };
const world = useWorld({ crds: d.DEPLOYABLE_CRDS, hub: quiet, clusters: { one: quiet, two: quiet } }, async () => {
  standInForDeployments(world.hub, world.signal);
  await Promise.all([
    world.addJoinedCluster('endpoint1-ns', { target: world.clusters.one }),
    world.addJoinedCluster('endpoint2-ns', { target: world.clusters.two }),
    world.run({ deployables: { adminNamespaces: ['default', 'dev'] } }),
  ]);
});

const apply = (file, ...args) => world.cli('apply', '-f', upstreamPath('deployables', file), ...args);
const onBoth = (name) =>
  Promise.all(Object.values(world.clusters).map(({ client }) => client.get(ConfigMap.named(name, 'default'))));

test('the ConfigMap example reaches every cluster, with its label and its override', async () => {
  expect(await apply('configmap-hub-deployable.yaml', '--wait')).toMatchObject({ code: 0 });

  const [one, two] = await onBoth('config1');
  expect([one.data, two.data]).toEqual([{ purpose: 'for test' }, { foo: 'bar' }]);
  expect(one.metadata.labels).toEqual({ 'deployable-label': 'passed-in' });
});

test('the rolling-update example names its missing target, and then rolls to it', async () => {
  const refusal = await apply('rollingupdate-configmap.yaml');
  expect(refusal.stderr).toContain('the rolling-update target Deployable default/version-configmap does not exist');

  await apply('rollingupdate-version-configmap.yaml');
  expect(await apply('rollingupdate-configmap.yaml', '--wait')).toMatchObject({ code: 0 });

  expect((await onBoth('rollingupdate-configmap')).map(({ data }) => data.purpose)).toEqual([
    'rolling update',
    'rolling update',
  ]);
});

test("a channel's Deployables are idle until they are local, and then each works or says why not", async () => {
  const [, ...deployables] = await upstreamManifests('deployables', 'namespace-channel.yaml');
  expect((await apply('namespace-channel.yaml')).stderr).toContain('Channel dev/dev is mixed in with Deployables');
  await world.hub.create(Namespace.named('dev'));
  for (const deployable of deployables) {
    await world.hub.create(deployable);
    await world.reach(d.idOf(deployable.metadata.name, 'dev'), { phase: 'Idle' });
    await world.annotate(deployable, { [IS_LOCAL]: 'true' });
  }

  await world.reach('deployable:dev:sample-deployable-in-channel', { phase: 'Deployed' });
  expect(await d.imageOn(world.hub, 'nginx-deployment')).toBe('nginx:1.7.9');
  await world.reach('deployable:dev:sample-crd', {
    message: expect.stringContaining('no longer serves apiextensions.k8s.io/v1beta1'),
  });
  await world.reach('deployable:dev:sample-cr-foo', { message: expect.stringContaining('serves no version of Foo') });
});
