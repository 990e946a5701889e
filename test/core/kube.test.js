import { randomBytes } from 'node:crypto';
import { StateStore } from '../../activities/shared/state-store.ts';
import { ManifestWork } from '../../activities/shared/ocm.ts';
import { putWork } from '../../activities/shared/works.ts';
import { apply } from '../../kube/apply.ts';
import { KubeClient } from '../../kube/client.ts';
import { setConditions } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ClusterRole, ClusterRoleBinding, ConfigMap, Deployment, Namespace, Secret } from '../../kube/kinds.ts';
import { grant, groupSubject } from '../../kube/rbac.ts';
import { Watch } from '../../kube/watch.ts';
import { HUB_CRDS } from '../../sandbox/hub-crds.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.js';
import { startFaultProxy } from '../../sandbox/fault-proxy.ts';

let sandbox, cluster, client, proxy, proxied;
beforeAll(async () => {
  sandbox = await Sandbox.create();
  cluster = await sandbox.addCluster('hub', { crds: HUB_CRDS, controllers: false });
  ({ client } = cluster);
  proxy = await startFaultProxy(cluster);
  proxied = KubeClient.connect(proxy.endpoint, { timeoutMs: 5000 });
  sandbox.own(() => Promise.all([proxy.stop(), proxied.close()]));
});
afterEach(() => (proxy.fault = undefined));
afterAll(() => sandbox.stop());

const configMap = (name, data, namespace = 'default') => ({ ...ConfigMap.named(name, namespace), data });
const writeAsOther = async (object, body) =>
  client.request({
    method: 'PATCH',
    path: await client.pathOf(object),
    action: 'edit',
    query: { fieldManager: 'other' },
    headers: { 'content-type': 'application/merge-patch+json' },
    body,
  });

describe('apply', () => {
  test("creates, removes dropped fields, keeps others' and repairs drift", async () => {
    const changeOf = async (data) => (await apply(client, configMap('applied', data))).change;
    expect([await changeOf({ a: '1', b: '2' }), await changeOf({ b: '2', a: '1' })]).toEqual(['created', 'unchanged']);
    await writeAsOther(configMap('applied'), { data: { theirs: 'yes' } });
    expect([await changeOf({ a: '1' }), await changeOf({ a: '1' })]).toEqual(['configured', 'unchanged']);
    await writeAsOther(configMap('applied'), { data: { a: 'drifted' } });

    expect(await changeOf({ a: '1' })).toBe('configured');
    expect((await client.get(configMap('applied'))).data).toEqual({ a: '1', theirs: 'yes' });
  });

  test('does not mistake what the server normalises for drift', async () => {
    const labels = { app: 'a' };
    const containers = [{ name: 'a', image: 'a', resources: { limits: { cpu: 0.5 } } }];
    const deployment = {
      ...Deployment.named('normalised', 'default'),
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    };
    const { object } = await apply(client, deployment);

    expect(await apply(client, deployment)).toEqual({ change: 'unchanged', object });
  });

  test('notices a field added inside an atomic list', async () => {
    const role = {
      ...ClusterRole.named('narrowed'),
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
    };
    await apply(client, role);
    await writeAsOther(role, { rules: [{ ...role.rules[0], resourceNames: ['one'] }] });

    expect((await apply(client, role)).object.rules).toEqual(role.rules);
  });

  test('replaces a binding whose role changed', async () => {
    const binding = (role) => ({ ...ClusterRoleBinding.named('rebound'), ...grant(role, groupSubject('a')) });
    await apply(client, binding('view'));

    expect((await apply(client, binding('edit'))).object.roleRef.name).toBe('edit');
  });

  test('asks the guard before changing an object that appeared unexpectedly', async () => {
    const foreign = await client.create(configMap('foreign', { a: 'theirs' }));
    const guard = () => {
      throw new Error('not ours');
    };

    await expect(apply(client, configMap('foreign', { a: 'ours' }), { live: null, guard })).rejects.toThrow('not ours');
    expect(await client.get(foreign)).toEqual(foreign);
  });

  test('sends an unknown kind through discovery with every field intact', async () => {
    const ingress = [{ from: [{ podSelector: { matchLabels: { role: 'db' } } }] }];
    const policy = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'a', namespace: 'default' },
      spec: { podSelector: {}, ingress },
    };

    expect((await apply(client, policy)).object.spec.ingress).toEqual(ingress);
    await expect(apply(client, { ...policy, kind: 'Nonsense' })).rejects.toMatchObject({ reason: 'Unknown kind' });
  });
});

describe('putWork', () => {
  const work = (data, annotations) => ({
    ...ManifestWork.named('work', 'default', { annotations }),
    spec: { workload: { manifests: [configMap('a', data)] } },
  });

  test("writes only a difference, and keeps others' metadata", async () => {
    await putWork(client, work({ a: '1' }, { optional: '' }));
    await editMetadata(client, work(), { addFinalizers: ['example.com/agent'], labels: { theirs: 'yes' } });
    expect((await putWork(client, work({ a: '1' }, { optional: '' }))).change).toBe('unchanged');
    await writeAsOther(work(), { spec: work({ a: '1', added: 'by hand' }).spec });

    const { object } = await putWork(client, work({ a: '1' }), { optionalKeys: ['optional'] });

    expect(object).toMatchObject({ metadata: { finalizers: ['example.com/agent'], labels: { theirs: 'yes' } } });
    expect(object.spec).toEqual(work({ a: '1' }).spec);
    expect(object.metadata.annotations.optional).toBeUndefined();
  });

  test('refuses an oversized work by name and size', async () => {
    await expect(putWork(client, work({ big: 'x'.repeat(600 * 1024) }))).rejects.toThrow(
      /ManifestWork default\/work would hold 601 KiB.*ConfigMap default\/a/,
    );
  });
});

test("concurrent writers keep each other's conditions and finalizers", async () => {
  const stale = await client.create({ ...ManifestWork.named('contended', 'default'), spec: {} });
  const names = ['A', 'B', 'C'];

  await Promise.all(
    names.flatMap((type) => [
      setConditions(client, stale, { type, status: 'True' }),
      editMetadata(client, stale, { addFinalizers: [`example.com/${type}`] }),
    ]),
  );

  const { status, metadata } = await client.get(stale);
  expect(status.conditions.map(({ type }) => type).sort()).toEqual(names);
  expect(metadata.finalizers).toHaveLength(3);
});

test('a delete or an edit never reaches a later object of the same name', async () => {
  const first = await client.create(configMap('reborn'));
  await client.delete(first);
  const second = await client.create(configMap('reborn'));

  expect(await client.delete(first)).toBe(false);
  expect(await editMetadata(client, first, { labels: { a: 'b' } })).toBeUndefined();
  expect(await client.get(second)).toEqual(second);
});

describe('requests', () => {
  test('wait out a 429', async () => {
    let refusals = 0;
    proxy.fault = () => (refusals++ < 2 ? { status: 429, headers: { 'retry-after': '0.05' } } : undefined);
    expect(await proxied.get(Namespace.named('default'))).toBeDefined();
    expect(refusals).toBe(3);
  });

  test('give up on a server that never answers', async () => {
    proxy.fault = () => 'silence';
    const impatient = KubeClient.connect(proxy.endpoint, { timeoutMs: 200 });
    await expect(impatient.get(Namespace.named('default'))).rejects.toMatchObject({
      reason: 'API server not answering',
    });
    await impatient.close();
  });

  test('fetch new credentials after a 401', async () => {
    const { server, ca } = cluster.endpoint;
    const endpoints = [{ server, ca, token: 'expired' }, cluster.endpoint];
    const rotating = KubeClient.connect(() => endpoints.shift());
    expect(await rotating.get(Namespace.named('default'))).toBeDefined();
    await rotating.close();
  });

  test('do not repeat a refused value in their error', async () => {
    const error = await client
      .create({ ...Secret.named('a', 'default', { labels: { a: 'planted secret' } }) })
      .catch((thrown) => thrown);
    expect(error.message).toMatch(/metadata.labels: Invalid value: \[hidden\]/);
  });

  test('list every page or fail, never a part', async () => {
    await client.create(Namespace.named('many'));
    await Promise.all(Array.from({ length: 501 }, (_, index) => client.create(configMap(`item-${index}`, {}, 'many'))));
    expect(await proxied.list(ConfigMap, { namespace: 'many' })).toHaveLength(501);

    proxy.fault = ({ url }) => (url.includes('continue=') ? { status: 500 } : undefined);
    await expect(proxied.list(ConfigMap, { namespace: 'many' })).rejects.toMatchObject({ status: 500 });
  });
});

test('a watch that goes silent and is then told 410 still reports each change once', async () => {
  await client.create(Namespace.named('watched'));
  const doomed = await client.create(configMap('doomed', {}, 'watched'));
  await client.create(configMap('steady', {}, 'watched'));
  const faults = ['silence', { status: 200, body: { type: 'ERROR', object: { code: 410, message: 'too old' } } }];
  proxy.fault = ({ url }) => (url.includes('watch=') ? faults.shift() : undefined);
  const events = [];
  const watching = new AbortController();
  const note =
    (what) =>
    ({ metadata }) =>
      events.push(`${what} ${metadata.name}`);

  await new Watch(
    proxied,
    ConfigMap,
    { namespace: 'watched', connectionSec: 1, signal: watching.signal },
    { changed: note('changed'), deleted: note('deleted') },
  ).synced;
  await client.create(configMap('added', {}, 'watched'));
  await client.delete(doomed);
  await eventually(() => expect(faults).toEqual([]));
  await client.create(configMap('later', {}, 'watched'));

  await eventually(() =>
    expect(events.toSorted()).toEqual([
      'changed added',
      'changed doomed',
      'changed later',
      'changed steady',
      'deleted doomed',
    ]),
  );
  watching.abort();
});

describe('the state store', () => {
  let store;
  const secrets = () => client.list(Secret, { namespace: 'state', metadataOnly: true });
  beforeAll(async () => {
    await client.create(Namespace.named('state'));
    store = new StateStore(client, 'state');
  });

  test('holds more than a Secret can, and leaves no chunk behind', async () => {
    const large = randomBytes(2_000_000).toString('base64');
    await store.update('test/large', () => ({ large }));
    expect((await store.read('test/large')).large).toBe(large);
    expect([(await secrets()).length, await store.keys('test')]).toEqual([3, ['test/large']]);

    await store.update('test/large', () => 'small');
    expect(await secrets()).toHaveLength(1);
    await store.delete('test/large');
    expect([await secrets(), await store.read('test/large')]).toEqual([[], undefined]);
  });

  test('loses no concurrent update, and does not rewrite an equal value', async () => {
    await Promise.all([1, 2, 3, 4].map(() => store.update('test/count', (count = 0) => count + 1)));
    const before = await secrets();

    expect(await store.update('test/count', (count) => count)).toBe(4);
    expect(await secrets()).toEqual(before);
  });

  test('refuses a record from a later release instead of overwriting it', async () => {
    await editMetadata(client, (await secrets())[0], { annotations: { 'fleetwright.io/format': '2' } });
    await expect(store.update('test/count', () => 0)).rejects.toThrow(/has format 2/);
  });
});
