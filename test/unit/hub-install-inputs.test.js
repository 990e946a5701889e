import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { customHubOf } from '../../activities/hub-install/custom-hub.ts';
import { CHANNEL_ANNOTATION, PIN_ANNOTATION, SOURCE_ANNOTATION } from '../../activities/hub-install/names.ts';
import { offerIn, readOffer } from '../../activities/hub-install/package.ts';
import { choosePin } from '../../activities/hub-install/pin.ts';
import { isOlder } from '../../activities/hub-install/versions.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { statusError } from '../../kube/errors.ts';
import { Problem } from '../../kube/problem.ts';
import { loadConfig, parseConfig } from '../../workers/config.ts';
import { holds } from '../support/property.js';

const configOf = (hubInstall) => parseConfig({ hubInstall }, 'config').families[0].config;
const clusterWith = (annotations) => ManagedCluster.named('east', undefined, { annotations });

describe('the config', () => {
  const snapshot = { tag: 'nightly', engineChannel: 'stable-2.9' };

  test.each([
    [{ clusterSelector: undefined }, 'hubInstall.clusterSelector: is required'],
    [{ channel: 2.14 }, 'hubInstall.channel: must be a channel name'],
    [{ startingCSV: 'a.v1' }, 'hubInstall.channel: is required with startingCSV'],
    [{ snapshot }, 'hubInstall.channel: is required with snapshot'],
    [{ snapshot, channel: 'a', source: 'mirror' }, 'hubInstall.source: cannot be set with snapshot'],
    [{ snapshot: { ...snapshot, tag: 'a", "b' }, channel: 'a' }, 'hubInstall.snapshot.tag: must be an image tag'],
    [{ multiClusterHub: {} }, 'hubInstall.multiClusterHub.spec: must be a map'],
    [{ timeouts: { hub: 30 } }, 'hubInstall.timeouts.hub: must be a duration'],
    [{ chanel: 'a' }, 'chanel'],
  ])('refuses %j', (settings, message) => {
    expect(() => configOf({ clusterSelector: {}, ...settings })).toThrow(message);
  });

  test('the example is valid', async () => {
    const { families } = await loadConfig(fileURLToPath(new URL('../../examples/hub-install.yaml', import.meta.url)));
    expect(families[0].config).toMatchObject({ channel: 'release-2.14', source: 'redhat-operators' });
  });
});

describe("a cluster's own MultiClusterHub", () => {
  const hubOf = (mch) => customHubOf(clusterWith({ mch }));

  test('may be YAML, empty, or what kubectl printed', () => {
    expect(hubOf(' ')).toBeUndefined();
    expect(hubOf('spec:\n').spec).toEqual({});
    const printed = { metadata: { name: 'mine', uid: '1', finalizers: ['a'] }, spec: { future: 1 }, status: {} };
    expect(hubOf(JSON.stringify(printed))).toEqual({
      apiVersion: 'operator.open-cluster-management.io/v1',
      kind: 'MultiClusterHub',
      metadata: { name: 'mine', namespace: 'open-cluster-management' },
      spec: { future: 1 },
    });
  });

  test.each([
    ['{"spec": ', 'line 1'],
    ['true', 'must be a MultiClusterHub object'],
    ['{}', 'spec: must be a map'],
    ['{kind: ClusterRoleBinding, spec: {}}', 'kind'],
    ['{metadata: {namespace: other}, spec: {}}', 'metadata.namespace: must be open-cluster-management'],
    ['spec: {availabilityConfig: low}', 'spec.availabilityConfig'],
  ])('is refused as %s', (text, message) => {
    expect(() => hubOf(text)).toThrow(message);
  });

  test('is either a MultiClusterHub or refused as invalid, whatever the text', () => {
    const json = fc.oneof(fc.jsonValue(), fc.record({ spec: fc.jsonValue(), metadata: fc.jsonValue() }));
    holds(fc.oneof(fc.string(), json.map(JSON.stringify)), (text) => {
      let outcome;
      try {
        outcome = hubOf(text)?.kind ?? 'MultiClusterHub';
      } catch (error) {
        outcome = error instanceof Problem && error.reason;
      }
      expect(['MultiClusterHub', 'Invalid MultiClusterHub']).toContain(outcome);
    });
  });
});

describe('the package', () => {
  const manifest = (catalogSource, defaultChannel) => ({
    status: { catalogSource, defaultChannel, channels: ['a', 'b'].map((name) => ({ name, currentCSV: `${name}.v1` })) },
  });

  test('is taken from the configured catalog among those of the same name', () => {
    expect(offerIn([manifest('other', 'a'), manifest('mine', 'b')], 'mine')).toEqual({
      channel: 'b',
      startingCSV: 'b.v1',
    });
  });

  test('offers nothing while it is incomplete', () => {
    expect(offerIn([manifest('mine', 'c')], 'mine').absence).toMatch('no default channel');
    holds(fc.jsonValue(), fc.jsonValue(), (defaultChannel, channels) => {
      const status = { catalogSource: 'mine', defaultChannel, channels };
      expect(offerIn([{}, { status }], 'mine')).toHaveProperty('absence');
    });
  });

  test('is absent, with the reason, while the package server is down', async () => {
    const hub = { list: () => Promise.reject(statusError('list', 503, { message: 'unable to handle the request' })) };
    expect((await readOffer(hub, 'mine')).absence).toMatch('unable to handle the request');
  });
});

describe('the pin', () => {
  const config = configOf({ clusterSelector: {}, channel: 'release-2.14', startingCSV: 'acm.v2.14.0' });
  const pinFor = (annotations) => choosePin({ cluster: clusterWith(annotations), config });
  const old = { channel: 'release-2.12', source: 'mirror', startingCSV: 'acm.v2.12.0' };

  test("is the config's at first, the record's from then on, and the annotations' when they ask", async () => {
    expect(await pinFor({})).toEqual({
      channel: 'release-2.14',
      source: 'redhat-operators',
      startingCSV: 'acm.v2.14.0',
    });
    const pinned = { [PIN_ANNOTATION]: JSON.stringify({ ...old, fromALaterRelease: 1 }) };
    expect(await pinFor(pinned)).toEqual(old);
    expect(await pinFor({ ...pinned, [SOURCE_ANNOTATION]: 'other' })).toEqual({ ...old, source: 'other' });
    expect(await pinFor({ ...pinned, [CHANNEL_ANNOTATION]: 'next\n' })).toEqual({ channel: 'next', source: 'mirror' });
  });

  test('is not guessed when its record is damaged and there is no work', async () => {
    await expect(pinFor({ [PIN_ANNOTATION]: 'release-2.12' })).rejects.toThrow('is not JSON that names a channel');
  });
});

test('versions compare by number, as far as both go', () => {
  expect(isOlder('acm.v2.9.3', 'release-2.10')).toBe(true);
  expect(isOlder('2.14.1', 'acm.v2.14.1-77')).toBe(false);
  const version = fc.tuple(fc.nat(20), fc.nat(20), fc.nat(20));
  holds(version, version, (a, b) => {
    const rank = ([major, minor, patch]) => major * 10_000 + minor * 100 + patch;
    expect(isOlder(a.join('.'), `acm.v${b.join('.')}`)).toBe(rank(a) < rank(b));
    expect(isOlder(a.join('.'), `release-${a[0]}.${a[1]}`) || isOlder(a.join('.'), 'stable')).toBe(false);
  });
});
