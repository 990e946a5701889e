import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { providersConfigSchema } from '../../activities/providers/config.ts';
import { summarise } from '../../activities/providers/findings.ts';
import { providerOf } from '../../activities/providers/names.ts';
import { wantedProviders } from '../../activities/providers/platform.ts';
import { waitOf } from '../../activities/providers/readiness.ts';
import { contractProblems } from '../../activities/providers/release-series.ts';
import { render } from '../../activities/providers/render.ts';
import { clocksAfter } from '../../activities/providers/rollout.ts';
import { MAX_COMPONENTS_BYTES, packComponents, unpackComponents } from '../../activities/providers/transport.ts';
import { ConfigMap, Namespace } from '../../kube/kinds.ts';
import { Problem } from '../../kube/problem.ts';
import { componentsOf } from '../../sandbox/demo/sample-provider.ts';
import { loadConfig } from '../../workers/config.ts';
import { holds } from '../support/property.js';
import { release, transport } from '../support/providers.js';

const KEY = 'infrastructure-gcp';
const PLACEHOLDER = 'to.be/replaced:v99';

function rendered(sources, { key = KEY, ...settings } = {}) {
  const config = providersConfigSchema.parse(settings);
  const [variables, images] = [config.variables, config.images].map((map) => new Map(Object.entries(map)));
  return render(providerOf(key), [sources].flat(), { variables, images, secretNames: [] }, config);
}
const renderedFrom = (components, settings) => rendered(transport(KEY, 'v1.0.0', components), settings);
const containersIn = ({ objects }) => objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
const packed = (key, bytes) => ({ ...ConfigMap.named('c', 'n'), binaryData: { [key]: bytes.toString('base64') } });

/** A zstd frame whose blocks are stored as they are, or, given as numbers, are that many repeats of one letter. */
function zstdFrame(blocks, windowLog = 17) {
  const encoded = blocks.map((block, index) => {
    const [type, size, body] = typeof block === 'number' ? [1, block, 'a'] : [0, block.length, block];
    const header = Buffer.alloc(3);
    header.writeUIntLE((size << 3) | (type << 1) | Number(index === blocks.length - 1), 0, 3);
    return Buffer.concat([header, Buffer.from(body)]);
  });
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3]), ...encoded]);
}

describe('transport', () => {
  test('zstd comes before gzip, and gzip before plain text', () => {
    const plain = { ...ConfigMap.named('c', 'n'), data: { components: 'plain' } };
    const gzip = { ...plain, ...packed('components', gzipSync('gzip')) };
    const zstd = {
      ...gzip,
      binaryData: { ...gzip.binaryData, ...packed('components-zstd', zstdFrame(['zs', 'td'])).binaryData },
    };
    expect([plain, gzip, zstd].map(unpackComponents)).toEqual(['plain', 'gzip', 'zstd']);
  });

  test.each([
    ['gzip', () => packed('components', gzipSync(Buffer.alloc(MAX_COMPONENTS_BYTES + 1)))],
    ['zstd', () => packed('components-zstd', zstdFrame(Array(100_000).fill(2 ** 17)))],
    ['zstd with a huge window', () => packed('components-zstd', zstdFrame(Array(100_000).fill(1), 24))],
  ])('unpacking %s stops at the limit', (_, make) => {
    expect(() => unpackComponents(make())).toThrow('limit of 16 MiB');
  });

  test.each([
    [ConfigMap.named('c', 'n'), 'has none of'],
    [packed('components', Buffer.from('text')), 'does not hold gzip'],
    [packed('components-zstd', zstdFrame(['some longer text']).subarray(0, -3)), 'does not hold zstd'],
  ])('a ConfigMap without usable components is named', (configMap, why) => {
    expect(() => unpackComponents(configMap)).toThrow(`ConfigMap n/c ${why}`);
  });

  test('packing loses nothing, at any size', () => {
    holds(fc.string({ unit: 'grapheme' }), fc.constantFrom(1, 20_000), (text, times) => {
      const components = `#${text}`.repeat(times);
      expect(unpackComponents(packComponents(ConfigMap.named('c', 'n'), components, 'f')) === components).toBe(true);
    });
  });
});

describe('rendering', () => {
  test('empty documents, odd separators, CRLF and directives drop nothing', async () => {
    const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => componentsOf([ConfigMap.named(name, 'n')]));
    const text = `\uFEFF---\n# nothing\n---\n${a}--- \n${b}--- # next\n${c}...\n%YAML 1.1\n---\n${d}---\n`;
    for (const variant of [text, text.replaceAll('\n', '\r\n')]) {
      const { objects, problems } = await renderedFrom(variant);
      expect([objects.map(({ metadata }) => metadata.name), problems]).toEqual([['a', 'b', 'c', 'd'], []]);
    }
  });

  test('an OpenShift build gets its images and command in every container, and nowhere else', async () => {
    const { objects, container, deployment } = release(KEY);
    Object.assign(container, {
      image: PLACEHOLDER,
      args: ['--dir=/manager', '${EXP_BOOTSTRAP_FORMAT_IGNITION:=false}'],
    });
    deployment.spec.template.spec.containers.push(
      { name: 'second', image: PLACEHOLDER, command: ['/manager/tool'] },
      { name: 'proxy', image: 'registry.ci.openshift.org/openshift:kube-rbac-proxy' },
      { name: 'other', image: 'example.com/manager:1', command: ['/manager'] },
    );
    const images = { 'gcp-cluster-api-controllers': 'gcp:1', 'kube-rbac-proxy': 'proxy:1' };

    expect(containersIn(await renderedFrom(objects, { images }))).toMatchObject([
      {
        image: 'gcp:1',
        command: ['./bin/cluster-api-provider-gcp-controller-manager'],
        args: ['--dir=/manager', true],
      },
      { image: 'gcp:1', command: ['/manager/tool'] },
      { image: 'proxy:1' },
      { image: 'example.com/manager:1', command: ['/manager'] },
    ]);
  });

  test('a stock release keeps its image and command, gets the labels, and may pad a name', async () => {
    const { objects, container } = release(KEY);
    container.args = ['--region=${ REGION }', '$${ KEPT }'];
    const images = { 'gcp-cluster-api-controllers': 'gcp:1' };
    const result = await renderedFrom([...objects, ConfigMap.named('bare')], { images, variables: { REGION: 'eu' } });

    expect(containersIn(result)).toEqual([{ ...container, args: ['--region=eu', '${ KEPT }'] }]);
    expect(result.objects.at(-1).metadata.labels).toMatchObject({
      'cluster.x-k8s.io/provider': KEY,
      'clusterctl.cluster.x-k8s.io': '',
    });
  });

  test('a target namespace moves every reference to the release’s own, and no other', async () => {
    const service = { service: { name: 'hook', namespace: 'gcp-system' } };
    const annotations = { 'cert-manager.io/inject-ca-from': 'gcp-system/cert' };
    const { objects, crd } = release(
      KEY,
      'v1.0.0',
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'MutatingWebhookConfiguration',
        metadata: { name: 'w', annotations },
        webhooks: [{ name: 'a', clientConfig: service }],
      },
      {
        apiVersion: 'cert-manager.io/v1',
        kind: 'Certificate',
        metadata: { name: 'cert', namespace: 'gcp-system' },
        spec: { dnsNames: ['hook.gcp-system.svc.cluster.local'] },
      },
      ConfigMap.named('elsewhere', 'kube-system'),
    );
    crd.spec.conversion = { strategy: 'Webhook', webhook: { clientConfig: service } };

    const text = JSON.stringify((await renderedFrom(objects, { targetNamespace: 'capi' })).objects);
    expect(text).not.toContain('gcp-system');
    for (const kept of ['"capi/cert"', 'hook.capi.svc.cluster.local', 'kube-system']) expect(text).toContain(kept);
  });

  test('a release without a Namespace goes where its ConfigMap is, and one with two is refused', async () => {
    const { objects } = release(KEY);
    expect((await renderedFrom(objects.slice(1), { namespace: 'here' })).objects.at(-1).metadata.namespace).toBe(
      'here',
    );
    expect(summarise((await renderedFrom([...objects, Namespace.named('second')])).problems).message).toMatch(
      /one Namespace/,
    );
  });

  test('ConfigMaps of one version are joined, with or without its v', async () => {
    const { objects } = release(KEY);
    const parts = [transport(KEY, '1.0.0', objects.slice(0, 2), 'a'), transport(KEY, 'v1.0.0', objects.slice(2), 'b')];
    expect(await rendered(parts)).toMatchObject({ objects: { length: 6 }, version: 'v1.0.0', problems: [] });
  });

  test('faults name the line in the whole text, and quote no value', async () => {
    const text = `${componentsOf([ConfigMap.named('a')])}---\nkey: \${TOKEN}: [\n---\nx: \${A:2:-1}\n`;
    const { cause, message } = summarise((await renderedFrom(text, { variables: { TOKEN: 'hunter2' } })).problems);
    expect(cause).toBe('Invalid YAML, Invalid substitution');
    expect(message).toMatch(/: line 6, column.*expression at line 8/);
    expect(message).not.toContain('hunter2');
  });

  test('the contract comes from the release series, and must suit that of core', async () => {
    const source = transport(KEY, 'v1.10.2', release(KEY).objects);
    const withSeries = (minor) => ({
      ...source,
      data: { ...source.data, metadata: `releaseSeries: [{major: 1, minor: ${minor}, contract: v1beta2}]` },
    });
    expect((await rendered(withSeries(10))).contract).toBe('v1beta2');
    expect((await rendered(withSeries(1))).problems).toMatchObject([{ reason: 'Invalid release metadata' }]);
    expect(contractProblems('v1beta1', 'v1beta2')).toEqual([]);
    expect(contractProblems('v1beta2', 'v1beta1')).toMatchObject([{ reason: 'Incompatible contract' }]);
  });
});

test('however many problems there are, every cause fits in a small explanation', () => {
  const problems = Array.from(
    { length: 5000 },
    (_, index) => new Problem(`Cause ${index % 8}`, `cause ${index % 8} ${'x'.repeat(900)}`),
  );
  const summary = summarise(problems);
  expect(JSON.stringify(summary).length).toBeLessThan(4000);
  expect(summary.message).toContain('cause 7');
});

test.each([
  ['AWS', {}, ['infrastructure-aws']],
  ['PowerVS', {}, ['infrastructure-ibmcloud']],
  ['OpenStack', {}, ['infrastructure-openstack']],
  ['BareMetal', {}, ['infrastructure-metal3']],
  ['', { infrastructure: ['docker'], controlPlane: ['kubeadm'] }, ['infrastructure-docker', 'control-plane-kubeadm']],
])('platform %j with %j wants core and %j', (platform, settings, keys) => {
  expect(wantedProviders(providersConfigSchema.parse(settings), platform)).toEqual(['core-cluster-api', ...keys]);
});

test('a Deployment that is Available on its old pods is not ready', () => {
  const counts = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const waitAt = (changes) =>
    waitOf({
      ...{ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'd', generation: 2 } },
      status: { ...counts, ...changes, conditions: [{ type: 'Available', status: 'True' }] },
    });
  expect(waitAt({})).toBeUndefined();
  for (const changes of [{ observedGeneration: 1 }, { replicas: 2 }, { updatedReplicas: 0 }])
    expect(waitAt(changes).reason).toBe('Deployment rolling out');
});

test('the example config is valid, and a mistyped platform or unquoted variable is refused', async () => {
  expect((await loadConfig('examples/providers.yaml')).families).toMatchObject([
    { config: { bootstrap: ['kubeadm'] } },
  ]);
  expect(providersConfigSchema.safeParse({ platform: 'AWS.' }).error.message).toMatch(/must be one of/);
  expect(providersConfigSchema.safeParse({ variables: { VERSION: 1.1 } }).error.message).toMatch(/in quotes/);
});

test.each(['crds', 'objects', 'deployments'])('a failed request in stage %s has a clock of its own', (stage) => {
  const waiting = { stage: 'deployments', since: '2030-01-01T00:00:00Z' };
  const since = '2030-01-02T00:00:00Z';
  const failed = clocksAfter({ waiting }, stage, 'failed', Date.parse(since));
  expect(failed).toEqual({ waiting, setback: { stage, since } });

  const later = Date.parse(since) + 60_000;
  expect(clocksAfter(failed, stage, 'failed', later)).toEqual(failed);
  expect(clocksAfter(failed, stage, stage === waiting.stage ? 'waits' : 'ready', later)).toEqual({ waiting });
});
