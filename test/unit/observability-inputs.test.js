import fc from 'fast-check';
import { agentReportOf, reportedConditions } from '../../activities/observability/agent-status.ts';
import { mergeAllowlist, renderAllowlists } from '../../activities/observability/allowlist.ts';
import { observabilityConfigSchema } from '../../activities/observability/config.ts';
import { customMetricsUrl } from '../../activities/observability/hub-info.ts';
import { resolveImages } from '../../activities/observability/images.ts';
import { flavourOf } from '../../activities/observability/manifests.ts';
import { mirrored, parseRegistries } from '../../activities/observability/mirrors.ts';
import { withoutAgentSettings } from '../../activities/observability/monitoring-config.ts';
import { agentSettingsOf, chooseSettings, settingsPauseOf } from '../../activities/observability/settings.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { holds } from '../support/property.js';

const MAIN = 'metrics_list.yaml';
const configMap = (name, data) => ({ ...ConfigMap.named(name, 'hub'), data });
const render = (custom, defaults = { [MAIN]: 'names: [up]' }) =>
  renderAllowlists(configMap('default', defaults), configMap('custom', custom));
const settings = (spec, metadata) => ({
  kind: 'MultiClusterObservability',
  metadata: { name: 'main', ...metadata },
  spec,
});

describe('allowlists', () => {
  const names = fc.array(fc.constantFrom('a', 'b', 'ab', 'c:d'));

  test('names are the defaults then the additions, once each, less exactly the removed ones', () => {
    holds(names, names, names, (defaults, added, removed) => {
      const merged = mergeAllowlist({ names: defaults }, { names: [...added, ...removed.map((name) => `-${name}`)] });
      const all = [...defaults, ...added];
      expect(merged.names).toEqual(all.filter((name, index) => all.indexOf(name) === index && !removed.includes(name)));
    });
  });

  test("users' text survives being written out", () => {
    const tricky = fc.oneof(
      fc.string({ minLength: 1 }),
      fc.constantFrom('on', 'null', '1e3', '0644', 'a: b', '12:30', '<<'),
    );
    holds(
      tricky.filter((text) => !text.startsWith('-')),
      (text) => {
        const { standard } = render({ [MAIN]: JSON.stringify({ matches: [text] }) });
        expect(parseYaml(standard[MAIN], MAIN).matches).toEqual([text]);
      },
    );
  });

  test('renames and recording rules reach all three lists, and collect rules only the main one', () => {
    const rule = { record: 'r', expr: 'sum(up)' };
    const custom = JSON.stringify({
      renames: { a: 'mine' },
      rules: [rule],
      collect_rules: [{ group: 'new' }, { group: '-old' }],
    });
    const defaults = {
      [MAIN]: JSON.stringify({ renames: { a: 'x', b: 'y' }, collect_rules: [{ group: 'old' }, { group: 'kept' }] }),
    };

    const { standard, openShift3 } = render({ [MAIN]: custom, 'uwl_metrics_list.yaml': custom }, defaults);

    const [main, ...others] = [...Object.values(standard), ...Object.values(openShift3)].map((text) =>
      parseYaml(text, 'list'),
    );
    expect(main).toMatchObject({
      renames: { a: 'mine', b: 'y' },
      recording_rules: [rule],
      collect_rules: [{ group: 'new' }, { group: 'kept' }],
    });
    expect(others).toMatchObject(Array(2).fill({ renames: { a: 'mine' }, recording_rules: [rule], collect_rules: [] }));
  });

  test('the deprecated rules count only without recording_rules', () => {
    expect(mergeAllowlist({}, { recording_rules: [], rules: [{ record: 'r', expr: 'up' }] }).recording_rules).toEqual(
      [],
    );
  });

  test.each([
    ['a mistyped field', { [MAIN]: 'name: [up]' }, /unknown key "name"/],
    ['a mistyped key', { 'metrics_list.yml': 'names: [up]' }, /no text under metrics_list.yaml/],
    ['text in place of a list', { [MAIN]: 'names: up' }, /names: must be a list/],
    ['a name that ends in a colon', { [MAIN]: 'names:\n- a:b:\n' }, /names\[0\]: must be text/],
    ['a rule without its expression', { [MAIN]: 'recording_rules: [{record: r}]' }, /recording_rules\[0\].expr/],
    [
      'a list too large for a work',
      { [MAIN]: JSON.stringify({ names: ['x'.repeat(420_000)] }) },
      /over the limit of 400 KiB/,
    ],
  ])('%s is refused by name', (_, custom, message) => {
    expect(() => render(custom)).toThrow(message);
  });
});

describe('images', () => {
  test('an annotation wins over a tag suffix, which wins over the release, which wins over the default', () => {
    const release = { prometheus: 'release/p', node_exporter: 'release/n' };
    const own = { 'mco-prometheus-image': 'own/p', 'mco-imageTagSuffix': 'v1' };

    expect(resolveImages(own, release)).toMatchObject({
      prometheus: 'own/p',
      node_exporter: 'quay.io/stolostron/node-exporter:v1',
    });
    expect(resolveImages({ ...own, 'mco-imageRepository': 'repo' }, release).node_exporter).toBe(
      'repo/node-exporter:v1',
    );
    expect(resolveImages({ 'mco-imageRepository': 'repo' }, release)).toMatchObject({
      ...release,
      endpoint_monitoring_operator:
        'quay.io/stolostron/endpoint-monitoring-operator:2.4.0-SNAPSHOT-2021-09-23-07-02-14',
    });
  });

  test.each([
    [[{ source: 'quay.io/acm/', mirror: 'm.example/x/' }], 'm.example/x/agent:1'],
    [[{ source: '', mirror: 'm.example' }], 'm.example/agent:1'],
    [[{ source: 'docker.io', mirror: 'm.example' }], 'quay.io/acm/agent:1'],
    [
      [
        { source: 'quay.io', mirror: 'one' },
        { source: 'quay.io', mirror: 'two' },
        { source: 'two', mirror: 'three' },
      ],
      'two/acm/agent:1',
    ],
  ])('mirrors %j give %s', (mirrors, expected) => {
    expect(mirrored('quay.io/acm/agent:1', mirrors)).toBe(expected);
  });

  test.each(['{"registries": [', '{"pullSecret": "no-namespace"}', '{"registries": [{"source": "a"}]}'])(
    'the annotation %s is refused',
    (text) => {
      const cluster = {
        kind: 'ManagedCluster',
        metadata: { name: 'a', annotations: { 'open-cluster-management.io/image-registries': text } },
      };
      expect(() => parseRegistries(cluster)).toThrow(expect.objectContaining({ reason: 'Invalid annotation' }));
    },
  );
});

describe('settings', () => {
  test('zero or unset requests get defaults, and such limits are left out', () => {
    const resourcesOf = (resources) =>
      agentSettingsOf(settings({ observabilityAddonSpec: { resources } })).collector.resources;

    expect(resourcesOf({ requests: { cpu: '0m' }, limits: { cpu: 0 } })).toEqual({
      requests: { cpu: '10m', memory: '100Mi' },
    });
    expect(resourcesOf({ requests: { memory: '1Gi' }, limits: { cpu: 1, memory: '0' } })).toEqual({
      requests: { cpu: '10m', memory: '1Gi' },
      limits: { cpu: '1' },
    });
    expect(() => resourcesOf({ limits: { memory: 'lots' } })).toThrow(/limits.memory/);
  });

  test.each([
    ['https://lb.example:8443/obs/', 'https://lb.example:8443/obs'],
    ['lb.example:8443', 'https://lb.example:8443'],
    ['http://lb.example/api/metrics/v1/default/api/v1/receive/', 'http://lb.example'],
  ])('the custom hub URL %s gets the receive path once', (customObservabilityHubURL, base) => {
    expect(customMetricsUrl(settings({ advanced: { customObservabilityHubURL } }))).toBe(
      `${base}/api/metrics/v1/default/api/v1/receive`,
    );
  });

  test('a custom hub URL that is none is refused', () => {
    expect(() => customMetricsUrl(settings({ advanced: { customObservabilityHubURL: 'ftp://x' } }))).toThrow(
      /http or https/,
    );
  });

  test('the oldest settings that are not being deleted count', () => {
    const [leaving, old, recent] = ['2020', '2021', '2022'].map((creationTimestamp) =>
      settings({}, { creationTimestamp }),
    );
    leaving.metadata.deletionTimestamp = '2023';

    expect(chooseSettings([recent, leaving, old])).toBe(old);
  });

  test('mco-pause can be left to the Go operator alone', () => {
    const paused = settings({}, { annotations: { 'mco-pause': 'true' } });

    expect(settingsPauseOf(paused, observabilityConfigSchema.parse({}))).toBeDefined();
    expect(settingsPauseOf(paused, observabilityConfigSchema.parse({ obeyMcoPause: false }))).toBeUndefined();
  });

  test.each([
    [{}, undefined],
    [{ vendor: 'auto-detect', openshiftVersion: '4' }, undefined],
    [{ vendor: 'OpenShift' }, undefined],
    [{ vendor: 'EKS' }, 'Kubernetes'],
    [{ vendor: 'OpenShift', openshiftVersion: '3' }, 'OpenShift 3.11'],
    [{ vendor: 'OpenShift', openshiftVersion: 'mimical' }, 'OpenShift 4'],
  ])('labels %j give the flavour %s', (labels, flavour) => {
    expect(flavourOf({ metadata: { labels } })).toBe(flavour);
  });
});

describe("the agent's conditions", () => {
  const type = fc.constantFrom(
    'Available',
    'Progressing',
    'Deployed',
    'Degraded',
    'Disabled',
    'NotSupported',
    '',
    'constructor',
  );

  test('never give an unknown or repeated type, or a reason that the add-on would refuse', () => {
    holds(fc.array(fc.record({ type, status: fc.string(), reason: fc.string() })), (conditions) => {
      const mapped = reportedConditions({ status: { conditions } });
      expect(new Set(mapped.map((condition) => condition.type)).size).toBe(mapped.length);
      for (const condition of mapped)
        expect(condition).toMatchObject({
          type: expect.stringMatching(/^(Available|Progressing|Degraded)$/),
          reason: expect.stringMatching(/^[A-Za-z]/),
        });
    });
  });

  test('the newest wins, wherever it stands', () => {
    const conditions = [
      { type: 'Deployed', status: 'True', lastTransitionTime: '2030-01-02T00:00:00Z' },
      { type: 'Degraded', status: 'True', lastTransitionTime: '2030-01-01T00:00:00Z' },
    ];

    expect(agentReportOf({ status: { conditions } })).toEqual({ state: 'running' });
  });
});

describe("OpenShift's monitoring config", () => {
  const alertmanager = (name) => `    - tlsConfig: { ca: { name: ${name} } }\n`;
  const added = `prometheusK8s:\n  externalLabels:\n    managed_cluster: abc\n  additionalAlertmanagerConfigs:\n${alertmanager('hub-alertmanager-router-ca')}`;

  test("loses what the agent added, and keeps the user's settings and comments", () => {
    expect(withoutAgentSettings(`# Ours\n${added}${alertmanager('own')}`)).toBe(
      `# Ours\nprometheusK8s:\n  additionalAlertmanagerConfigs:\n${alertmanager('own')}`,
    );
  });

  test('is empty if nothing else was set', () => {
    expect(withoutAgentSettings(`grafana: null\n${added}`)).toBe('');
    expect(withoutAgentSettings(`enableUserWorkload: false\n${added}`)).toContain('enableUserWorkload');
  });

  test.each(['prometheusK8s: [', 'prometheusK8s: {}', 'just text'])('%s is left as it is', (text) => {
    expect(withoutAgentSettings(text)).toBe(text);
  });
});
