import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { detachOf, pauseOf } from '../../activities/shared/requests.ts';
import { describeChanges } from '../../kube/diff.ts';
import { endpointFromUntrusted, renderKubeconfig } from '../../kube/kubeconfig.ts';
import { asProblem } from '../../kube/problem.ts';
import { matchesSelector, parseSelector } from '../../kube/selectors.ts';
import { sharedRead } from '../../kube/shared-read.ts';
import { workflowIdOf } from '../../starters/temporal/workflow-ids.ts';
import { configJsonSchema, parseConfig } from '../../workers/config.ts';
import { escapeMarkdown } from '../../workflows/details.ts';
import { holds } from '../support/property.js';

describe('a kubeconfig from a Secret', () => {
  const server = 'https://cluster.example:6443';

  test('gives back the endpoint that it was rendered from', () => {
    const text = fc.stringMatching(/^[!-~]{1,20}$/);
    holds(fc.record({ token: text, ca: text, cert: text, key: text, tlsServerName: text }), (parts) => {
      expect(endpointFromUntrusted(renderKubeconfig({ server, ...parts }), 'secret')).toEqual({ server, ...parts });
    });
  });

  test.each([
    ['users', 'exec', { command: 'id' }],
    ['users', 'auth-provider', { name: 'gcp', config: { 'cmd-path': 'id' } }],
    ...['tokenFile', 'token-file', 'client-key', 'client-certificate', 'as'].map((field) => [
      'users',
      field,
      'a-value',
    ]),
    ...['certificate-authority', 'proxy-url'].map((field) => ['clusters', field, 'a-value']),
  ])('is refused if one of its %s has %s', (list, field, value) => {
    const config = JSON.parse(renderKubeconfig({ server, token: 'a' }).slice(4));
    config[list][0][list.slice(0, -1)][field] = value;
    expect(() => endpointFromUntrusted(JSON.stringify(config), 'secret')).toThrow(`secret uses ${field};`);
  });
});

describe('the config', () => {
  test('has an up-to-date JSON Schema (npm run schema)', () => {
    expect(JSON.parse(readFileSync(new URL('../../fleetwright.schema.json', import.meta.url), 'utf8'))).toEqual(
      JSON.parse(JSON.stringify(configJsonSchema())),
    );
  });

  test('has safe defaults, and takes a bare section as an empty one', () => {
    expect(parseConfig({ import: null }, 'file')).toMatchObject({
      namespace: 'fleetwright',
      api: { listen: { host: '127.0.0.1', port: 8080 } },
      families: [{ config: { postponeDelete: 600_000 } }],
    });
  });

  test.each([
    [{ import: { hubURL: 'https://a' } }, /file: import: unknown key "hubURL" \(did you mean "hubUrl"\?\)/],
    [{ imports: {} }, /"imports"/],
    [{ import: { postponeDelete: 10 } }, /import.postponeDelete: must be a duration/],
    [{ import: { hubUrl: 'http://a' } }, /import.hubUrl: must be an https/],
    [{ import: {}, api: { listen: ':8080' } }, /off loopback set api.tls/],
    [{ import: {}, api: { listen: 'nonsense' } }, /api.listen: must be host:port/],
    [{ import: {}, clusterSelector: { env: 'prod' } }, /clusterSelector: .*"env"/],
    [{ import: {}, clusterSelector: null }, /clusterSelector/],
    [{ import: {}, clusterSelector: { matchLabels: { gpu: true } } }, /matchLabels.gpu: must be text/],
    [undefined, /enables nothing/],
  ])('refuses %j', (document, message) => {
    expect(() => parseConfig(document, 'file')).toThrow(message);
  });
});

test('each selector operator is the opposite of its negation', () => {
  const word = fc.constantFrom('a', 'b', 'constructor');
  holds(fc.dictionary(word, word), word, fc.array(word, { minLength: 1 }), (labels, key, values) => {
    const matches = (operator, fields) => matchesSelector({ matchExpressions: [{ key, operator, ...fields }] }, labels);
    const has = Object.keys(labels).includes(key);
    const isIn = has && values.includes(labels[key]);
    expect([
      matches('Exists'),
      matches('DoesNotExist'),
      matches('In', { values }),
      matches('NotIn', { values }),
    ]).toEqual([has, !has, isIn, !isIn]);
  });
});

test("kubectl's selector syntax is read, or refused", () => {
  const selector = parseSelector('env = prod, tier in (a, b),!legacy,zone!=x,gpu');
  const labels = { env: 'prod', tier: 'b', gpu: '' };
  expect(
    [labels, { ...labels, legacy: '' }, { ...labels, zone: 'x' }].map((each) => matchesSelector(selector, each)),
  ).toEqual([true, false, false]);
  for (const text of ['a,', 'a=b=c', '!a=b', 'a in b', 'a b']) expect(() => parseSelector(text)).toThrow(/cannot read/);
});

test("a diff never shows a Secret's values, even inside another object", () => {
  const work = (...values) => ({
    kind: 'ManifestWork',
    metadata: {},
    manifests: values.map((key) => ({ kind: 'Secret', data: { key } })),
  });
  expect(describeChanges(work('old-secret'), work('new-secret', 'added-secret'))).toEqual([
    '~ manifests[0].data.key: (hidden) -> (hidden)',
    '+ manifests[1]: {"kind":"Secret","data":{"key":(hidden)}}',
  ]);
});

test('stray annotation text pauses, and never detaches', () => {
  holds(
    fc.string().filter((text) => !/^(true|false|\s*\{.*)$/is.test(text)),
    (text) => {
      expect(pauseOf({ 'fleetwright.io/paused': text }, 'import', 'a')).toBeDefined();
      expect(detachOf({ 'fleetwright.io/detach': text })).toBeUndefined();
    },
  );
});

test('JSON that is not a detach request does not detach', () => {
  for (const text of ['{"enabled":false}', '{"reason":"audit"}', '{"force":"yes"}'])
    expect(detachOf({ 'fleetwright.io/detach': text })).toBeUndefined();
});

test('escaped text has no live markdown, and unescapes to itself', () => {
  holds(fc.string(), (text) => {
    expect(escapeMarkdown(text).replace(/\\./g, '')).toMatch(/^[A-Za-z0-9 "%',/;=?@]*$/);
    expect(escapeMarkdown(text).replace(/\\(.)/g, '$1')).toBe(text.replace(/\s+/g, ' '));
  });
});

test('long workflow ids fit the database and stay distinct', () => {
  const [a, b] = ['a', 'b'].map((end) => workflowIdOf({ family: { name: 'family' }, key: `${'x'.repeat(300)}${end}` }));
  expect([a.length, a === b]).toEqual([255, false]);
});

test("an unforeseen error's text is dropped, since it can quote a secret", () => {
  expect(asProblem(new SyntaxError('Unexpected token in "hunter2.js:1"')).message).toMatch(
    /^SyntaxError at inputs.test.js:\d+$/,
  );
});

test('a shared read never answers with a read that began before the call', async () => {
  let reads = 0;
  const read = sharedRead(async () => ++reads);
  const first = [read(), read()];
  await null;
  const second = [read(), read()];
  expect(await Promise.all([...first, ...second])).toEqual([1, 1, 2, 2]);
});
