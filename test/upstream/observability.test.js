import { ConfigMap } from '../../kube/kinds.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { OBSERVABILITY_CRDS, supplyObservabilityInputs } from '../../sandbox/stand-ins/observability.ts';
import { upstreamManifests } from '../../sandbox/upstream.ts';
import { find, GLOBAL, helpersFor, HUB, podOf, SETTINGS } from '../support/observability.js';
import { useWorld } from '../support/world.js';

const ALLOWLIST = 'observability-metrics-allowlist';
const MAIN = 'metrics_list.yaml';
const USER_WORKLOAD = 'uwl_metrics_list.yaml';
const OPENSHIFT_3 = 'ocp311_metrics_list.yaml';

const sample = async (name) => (await upstreamManifests('observability', `${name}.yaml`))[0];
const listIn = (manifests, key) => parseYaml(find(manifests, 'ConfigMap', ALLOWLIST).data[key], key);

let shipped;
const world = useWorld({ crds: OBSERVABILITY_CRDS, hub: { controllers: false }, standIns: false }, async ({ hub }) => {
  await supplyObservabilityInputs(hub, await sample('multiclusterobservability-minimal'));
  shipped = await sample('metrics-allowlist');
  await hub.replace({ ...ConfigMap.named(ALLOWLIST, HUB), data: shipped.data });
  await world.run({ observability: {} });
  await place('modern');
  await place('legacy', { vendor: 'OpenShift', openshiftVersion: '3' });
});
const { delivered, manifestsOf, place } = helpersFor(world);

test('the minimal sample gives the default collector and the shipped lists', async () => {
  const manifests = await manifestsOf('modern');

  await world.reach(GLOBAL, { health: 'Ready' });
  expect(manifests).toHaveLength(14);
  expect(manifests[0].spec).toEqual({
    enableMetrics: true,
    interval: 300,
    resources: { requests: { cpu: '10m', memory: '100Mi' } },
  });
  for (const [name, key] of [
    ['modern', MAIN],
    ['legacy', OPENSHIFT_3],
  ]) {
    const expected = parseYaml(shipped.data[key], key);
    expect(listIn(await manifestsOf(name), key)).toEqual({
      collect_rules: [],
      ...expected,
      names: [...new Set(expected.names)],
    });
  }
  expect(listIn(manifests, USER_WORKLOAD).names).toEqual(parseYaml(shipped.data[USER_WORKLOAD], USER_WORKLOAD).names);
});

test('the custom allowlist sample adds one name, and removes two names and a match', async () => {
  const before = listIn(await manifestsOf('modern'), MAIN);
  const removed = ['cluster_version_payload', 'instance:node_num_cpu:sum', '__name__="go_goroutines",job="apiserver"'];
  const remaining = (entries) => entries.filter((entry) => !removed.includes(entry));
  expect([...before.names, ...before.matches]).toEqual(expect.arrayContaining(removed));

  await world.hub.create(await sample('custom-metrics-allowlist'));

  await delivered('modern', (manifests) =>
    expect(listIn(manifests, MAIN)).toEqual({
      ...before,
      names: [...remaining(before.names), 'node_memory_Active_bytes'],
      matches: remaining(before.matches),
    }),
  );
  await delivered('legacy', (manifests) =>
    expect(listIn(manifests, OPENSHIFT_3).names).toContain('node_memory_Active_bytes'),
  );
});

test("the full sample sets the collector's interval and resources, and its node selector reaches no cluster", async () => {
  await world.hub.patch(SETTINGS, { spec: (await sample('multiclusterobservability-full')).spec });

  await delivered('modern', (manifests) => {
    expect(manifests[0].spec).toEqual({
      enableMetrics: true,
      interval: 30,
      resources: { requests: { cpu: '10m', memory: '100Mi' }, limits: { cpu: '200m', memory: '700Mi' } },
    });
    expect(podOf(manifests).nodeSelector).toEqual({});
  });
});
