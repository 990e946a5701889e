import fc from 'fast-check';
import { hubDelivery, operatorDelivery, operatorReportOf } from '../../activities/hub-install/feedback.ts';
import {
  ADOPT_ANNOTATION,
  CHANNEL_ANNOTATION,
  hubWorkOf,
  operatorWorkOf,
  PIN_ANNOTATION,
} from '../../activities/hub-install/names.ts';
import { choosePin } from '../../activities/hub-install/pin.ts';
import { renderHubWork, renderOperatorWork } from '../../activities/hub-install/render.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { verdictOf } from '../../workflows/hub-install/verdict.ts';
import { agentStatusFor, installed, manifestOf, running } from '../support/hub-install.js';
import { holds } from '../support/property.js';

const cluster = ManagedCluster.named('east');
const pin = { channel: 'release-2.14', source: 'redhat-operators', startingCSV: 'acm.v2.14.0' };
const plain = { agentNamespace: 'open-cluster-management-agent', pin };
const pullSecret = { name: 'pull', credentials: 'e30=' };
const snapshot = { tag: 'nightly', engineChannel: 'stable-2.9', registry: 'quay.io/stolostron' };
const nightly = { ...plain, pin: { ...pin, source: 'acm-custom-registry' }, snapshot };

function reported(work, status) {
  const stored = { ...work, metadata: { ...work.metadata, generation: 1 } };
  return { ...stored, status: agentStatusFor(stored, status) };
}

describe('the works', () => {
  test('hold their objects in order, orphan them, and say which goes last', () => {
    const work = renderOperatorWork(cluster, { ...nightly, pullSecret, agentNamespace: 'agents' });
    expect(work.spec.workload.manifests.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
      'ClusterRole open-cluster-management:hub-cluster-controller',
      'ClusterRoleBinding open-cluster-management-agent:klusterlet-work-sa',
      'Namespace open-cluster-management',
      'OperatorGroup open-cluster-management-group',
      'Subscription acm-operator-subscription',
      'CatalogSource acm-custom-registry',
      'CatalogSource multiclusterengine-catalog',
      'Secret pull',
    ]);
    expect(manifestOf(work, 'ClusterRoleBinding').subjects).toEqual([
      { kind: 'ServiceAccount', name: 'klusterlet-work-sa', namespace: 'agents' },
    ]);
    expect(manifestOf(work, 'CatalogSource').spec.image).toBe('quay.io/stolostron/acm-custom-registry:nightly');
    expect(work.metadata.annotations).toEqual({
      'open-cluster-management/postpone-delete': '',
      'open-cluster-management.io/cleanup-priority': '50',
    });
    for (const { spec } of [work, renderHubWork(cluster, plain)])
      expect(spec.deleteOption).toEqual({ propagationPolicy: 'Orphan' });
  });

  test('name the pull secret exactly when there is one, unless a custom hub names its own', () => {
    const references = (blueprint) => [
      manifestOf(renderOperatorWork(cluster, blueprint), 'CatalogSource')?.spec.secrets,
      manifestOf(renderHubWork(cluster, blueprint), 'MultiClusterHub').spec.imagePullSecret,
    ];
    expect(references(nightly)).toEqual([undefined, undefined]);
    expect(references({ ...nightly, pullSecret })).toEqual([['pull'], 'pull']);
    expect(references({ ...plain, pullSecret })).toEqual([undefined, 'pull']);
    const customHub = {
      ...manifestOf(renderHubWork(cluster, plain), 'MultiClusterHub'),
      spec: { imagePullSecret: 'own' },
    };
    expect(references({ ...plain, pullSecret, customHub })).toEqual([undefined, 'own']);
  });

  test("point a snapshot's hub at the engine's catalog", () => {
    const { annotations } = manifestOf(renderHubWork(cluster, nightly), 'MultiClusterHub').metadata;
    expect(JSON.parse(annotations['installer.open-cluster-management.io/mce-subscription-spec'])).toEqual({
      channel: 'stable-2.9',
      installPlanApproval: 'Automatic',
      name: 'multicluster-engine',
      source: 'multiclusterengine-catalog',
      sourceNamespace: 'openshift-marketplace',
    });
  });
});

test('feedback on an earlier Subscription is not trusted, even once the new one is applied', () => {
  const before = reported(renderOperatorWork(cluster, plain), installed('2.14.1'));
  const after = renderOperatorWork(cluster, { ...plain, pin: { ...pin, channel: 'next' } }, before);
  expect(operatorReportOf(before).state).toBe('AtLatestKnown');
  expect(operatorReportOf({ ...before, spec: after.spec })).toBeUndefined();
});

test('the last feedback on an object that has since been deleted does not pass for its state', () => {
  const work = reported(renderHubWork(cluster, plain), running('2.14.1'));
  work.status.resourceStatus.manifests[0].conditions.push({ type: 'Available', status: 'False' });
  expect(hubDelivery(hubWorkOf('east'), work).report.state).toBe('Deleted');
});

const pinnedWith = (annotations) =>
  ManagedCluster.named('east', undefined, { annotations: { [PIN_ANNOTATION]: JSON.stringify(pin), ...annotations } });

describe("someone else's Subscription", () => {
  const theirs = { channel: 'release-2.10', source: 'mirror' };
  const adopting = { [ADOPT_ANNOTATION]: 'true' };

  async function meet(spec, annotations) {
    const work = renderOperatorWork(cluster, plain);
    const seen = structuredClone(work);
    Object.assign(manifestOf(seen, 'Subscription'), { spec }).metadata.annotations = {};
    const operatorWork = { ...reported(seen, installed('2.10.1')), spec: work.spec };
    const chosen = await choosePin({ cluster: pinnedWith(annotations), config: {}, operatorWork });
    const { manifestConfigs } = renderOperatorWork(pinnedWith(annotations), plain, operatorWork).spec;
    const { updateStrategy } = manifestConfigs.find((one) => one.resourceIdentifier.resource === 'subscriptions');
    const operator = operatorDelivery(operatorWorkOf('east'), operatorWork);
    const facts = { operator, hub: hubDelivery(hubWorkOf('east')), timeouts: { operator: 1 } };
    return { pin: chosen, strategy: updateStrategy.type, ...verdictOf('east', facts, 0).outcome.report };
  }

  test('becomes the pin only when it is adopted', async () => {
    expect(await meet(theirs)).toMatchObject({ pin, strategy: 'CreateOnly' });
    expect(await meet(theirs, adopting)).toMatchObject({ pin: theirs, strategy: 'Update' });
  });

  test.each([
    ['spec.installPlanApproval', { ...theirs, installPlanApproval: 'Manual' }],
    ['spec.channel', { source: 'mirror' }],
  ])('is not adopted while its %s would let an upgrade start', async (field, spec) => {
    const nextAction = expect.stringContaining(field);
    expect(await meet(spec, adopting)).toMatchObject({ pin, strategy: 'CreateOnly', nextAction });
  });
});

test('a channel older than the pin is refused until the agent reports that nothing newer is installed', async () => {
  const older = pinnedWith({ [CHANNEL_ANNOTATION]: 'release-2.12' });
  const pinWith = (operatorWork) => choosePin({ cluster: older, config: {}, operatorWork });
  const work = renderOperatorWork(cluster, plain);
  for (const unreported of [undefined, work]) await expect(pinWith(unreported)).rejects.toThrow('may be installed');
  expect((await pinWith(reported(work, {}))).channel).toBe('release-2.12');
});

describe('the verdict', () => {
  const NOW = Date.parse('2030-01-01T12:00:00Z');
  const timeouts = { package: 60_000, operator: 120_000, hub: 180_000 };
  const factsFor = (subscription, hub, rest) => ({
    pin,
    timeouts,
    operator: operatorDelivery(operatorWorkOf('east'), reported(renderOperatorWork(cluster, plain), subscription)),
    hub: hubDelivery(hubWorkOf('east'), hub && reported(renderHubWork(cluster, plain), hub), subscription.installedCSV),
    ...rest,
  });

  test('gives an old hub the whole deadline for an automatic upgrade, from when it stopped being ready', () => {
    const at = (condition, now) =>
      verdictOf('east', factsFor(installed('2.14.2'), running('2.14.1'), { condition }), now).outcome;
    expect(at({ status: 'True', reason: 'Ready' }, NOW).timers).toMatchObject([{ at: NOW + timeouts.hub }]);
    const upgrading = { status: 'False', reason: 'UpgradingHub', lastTransitionTime: new Date(NOW).toISOString() };
    expect(at(upgrading, NOW + timeouts.hub - 1).report.health).toBe('Progressing');
    expect(at(upgrading, NOW + timeouts.hub).report).toMatchObject({ health: 'Stuck', phase: 'UpgradingHub' });
  });

  test('is unknown from when the update of a ready hub is refused, until the hub is heard of again', () => {
    const work = reported(renderHubWork(cluster, plain), running('2.14.1'));
    const conditionAfter = (condition, options) => {
      const status = agentStatusFor(work, running('2.14.1'), options);
      const hub = { ...hubDelivery(hubWorkOf('east'), { ...work, status }), changedAt: NOW };
      return verdictOf('east', factsFor(installed('2.14.1'), undefined, { hub, condition }), NOW).condition;
    };
    const refused = conditionAfter({ status: 'True', reason: 'Ready' }, { refusal: 'denied' });
    expect(refused).toMatchObject({ status: 'Unknown', reason: 'Updating' });
    expect(conditionAfter(refused, { refusal: 'denied' })).toBeUndefined();
    expect(conditionAfter(refused, { generation: 0 }).status).toBe('Unknown');
    expect(conditionAfter(refused).status).toBe('True');
  });

  test('is stuck on a package that stays away', () => {
    const condition = { status: 'False', lastTransitionTime: new Date(NOW).toISOString() };
    const facts = factsFor({}, undefined, { packageAbsence: 'None.', condition });
    expect(verdictOf('east', facts, NOW + timeouts.package).outcome.report.cause).toBe('Package not available');
  });

  test('is ready only for a running hub at the latest operator, explains every wait, and settles', () => {
    const version = fc.constantFrom('2.13.4', '2.14.1', '2.14.2');
    const state = fc.constantFrom('AtLatestKnown', 'UpgradePending', 'UpgradeFailed', undefined);
    const phase = fc.constantFrom('Running', 'Installing', 'Updating', 'Pending', 'Error', undefined);
    holds(state, version, phase, version, fc.boolean(), (state, operator, phase, currentVersion, isUnreachable) => {
      const facts = factsFor({ ...installed(operator), state }, { phase, currentVersion }, { isUnreachable });
      const { outcome, condition } = verdictOf('east', facts, NOW);
      const isRunning = state === 'AtLatestKnown' && phase === 'Running' && currentVersion >= operator;
      const isReady = isRunning && operator !== '2.13.4' && !isUnreachable;
      expect([outcome.report.health === 'Ready', condition.status === 'True']).toEqual([isReady, isReady]);
      if (outcome.report.health === 'Stuck') expect(outcome.report.nextAction).toBeDefined();
      if (outcome.report.health === 'Progressing') expect(outcome.timers).toHaveLength(1);
      expect(verdictOf('east', { ...facts, condition }, NOW).condition).toBeUndefined();
    });
  });
});
