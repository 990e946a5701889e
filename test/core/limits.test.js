import { request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { IS_LOCAL, ROLLOUT_ANNOTATION } from '../../activities/deployables/names.ts';
import { DEFAULT_NAMESPACE } from '../../activities/providers/names.ts';
import { ConfigMap, Namespace } from '../../kube/kinds.ts';
import { administratorToken } from '../../sandbox/accounts.ts';
import { fleetwright } from '../support/fleetwright.js';
import { addAutoImportSecret, addCluster, importConfig } from '../support/import.js';
import { CORE_ID, transport } from '../support/providers.js';
import { useWorld } from '../support/world.js';

const MEMORY_CAP = { NODE_OPTIONS: '--max-old-space-size=192' };
const MIB = 2 ** 20;
const ALIAS_BOMB = Array.from(
  { length: 12 },
  (_, level) => `a${level}: &a${level} [${level === 0 ? 'x' : Array(9).fill(`*a${level - 1}`)}]`,
).join('\n');

let token;
const world = useWorld({}, async () => {
  await world.hub.create(Namespace.named(DEFAULT_NAMESPACE));
  token = await administratorToken(world.hub);
  await world.run({ ...importConfig(world), deployables: {}, providers: { platform: 'GCP' } }, { env: MEMORY_CAP });
});

afterEach(async () => expect(await world.rest('GET', '/healthz')).toMatchObject({ status: 200 }));

const saying = (text) => ({ message: expect.stringMatching(text) });

test.each([
  ['size', `a: [${'1,'.repeat(17 * MIB)}]`, /limit of 32 MiB/],
  ['nesting', '['.repeat(MIB), /limit of 200/],
  ['aliases', ALIAS_BOMB, /aliases add more than the limit of 4 MiB/],
])('a file past the limit on %s is refused', async (_, text, message) => {
  const args = ['apply', '-f', await world.file(text)];
  const { done } = fleetwright(args, { env: { ...world.env, ...MEMORY_CAP } });

  expect(await done).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test('a request body that is too large or too deep is refused', async () => {
  const post = (body) => world.rest('POST', '/v1/clusters', { token, body });
  // The server hangs up on such a body, which a client that is still sending may see before the answer.
  const announce = (bytes) =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'content-length': bytes };
      request(`${world.service.started.api}/v1/clusters`, { method: 'POST', headers }, ({ statusCode }) =>
        resolve(statusCode),
      )
        .on('error', reject)
        .flushHeaders();
    });

  expect(await announce(4 * MIB + 1)).toBe(413);
  expect(await post(`{"name": "deep", "labels": ${'['.repeat(MIB)}${']'.repeat(MIB)}}`)).toMatchObject({ status: 400 });
  expect(await post({ name: 'bomb', kubeconfig: ALIAS_BOMB })).toMatchObject({
    body: { detail: expect.stringMatching(/aliases add more/) },
  });
});

test('a kubeconfig on the hub that nests too deep is refused', async () => {
  await addAutoImportSecret(world, 'deep', { kubeconfig: '['.repeat(200_000) });
  await addCluster(world, 'deep');

  await world.reach('import:deep', { health: 'Stuck', ...saying(/limit of 200/) });
});

test('components that unpack to too much are refused', async () => {
  const part = gzipSync(Buffer.alloc(64 * MIB, 'a'));
  const components = Buffer.concat(Array(12).fill(part)).toString('base64');
  await world.hub.create({
    ...transport('core-cluster-api', 'v1.0.0', ''),
    data: undefined,
    binaryData: { components },
  });

  await world.reach(CORE_ID, { health: 'Stuck', ...saying(/16 MiB/) });
});

test('a Deployable with too many objects, or a rollout that expands too far, is refused and writes nothing', async () => {
  const items = Array.from({ length: 2001 }, (_, index) => ConfigMap.named(`item-${index}`, 'default'));
  const deployable = (name, annotations, template) => ({
    ...Deployable.named(name, 'fleetwright', { annotations: { [IS_LOCAL]: 'true', ...annotations } }),
    spec: { template },
  });
  await world.hub.create(deployable('many', {}, { apiVersion: 'v1', kind: 'List', items }));
  await world.hub.create(deployable('bomb', { [ROLLOUT_ANNOTATION]: ALIAS_BOMB }, items[0]));

  await world.reach('deployable:fleetwright:many', { health: 'Stuck', ...saying(/limit of 2000/) });
  await world.reach('deployable:fleetwright:bomb', { health: 'Stuck', ...saying(/aliases add more/) });
  expect(await world.hub.get(items[0])).toBeUndefined();
});
