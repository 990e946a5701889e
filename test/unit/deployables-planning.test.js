import fc from 'fast-check';
import { approveRemovals, planRemovals } from '../../activities/deployables/brake.ts';
import { summarise } from '../../activities/deployables/fleet-summary.ts';
import { opensAt, parsePolicy } from '../../activities/deployables/policy.ts';
import { readinessOf } from '../../activities/deployables/readiness.ts';
import { emptyRecord } from '../../activities/deployables/record.ts';
import { planRollout, unwrittenAfter } from '../../activities/deployables/stages.ts';
import { bundleOf, WorkPlanner } from '../../activities/deployables/work-plan.ts';
import { entriesOf } from '../../activities/deployables/work-reading.ts';
import { WORK_FINALIZER } from '../../activities/shared/ocm.ts';
import { checkWorkSize } from '../../activities/shared/works.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { holds } from '../support/property.js';

const MINUTE = 60_000;
const namesOf = (count, from = 0) => Array.from({ length: count }, (_, index) => `c${from + index}`);
const policyOf = (fields) => parsePolicy(JSON.stringify(fields), 'test');
const rolling = () => ({ ...emptyRecord(), current: 'v2', good: ['v1'] });
const target = (name, revision = 'v1', state = 'ready', rest = {}) => ({ name, revisions: [revision], state, ...rest });

describe('the brake', () => {
  const request = (unwanted, targets, now = 0, graceMs = 0) => ({ unwanted, targets, now, graceMs });

  test('holds exactly when more than five clusters and more than a tenth would go', () => {
    holds(fc.nat(40), fc.nat(400), (leaving, staying) => {
      const { held, due } = planRemovals(emptyRecord().removals, request(namesOf(leaving), staying));
      const isTooMany = leaving > 5 && leaving * 10 > leaving + staying;
      expect([held?.clusters.length ?? 0, due.length]).toEqual(isTooMany ? [leaving, 0] : [0, leaving]);
    });
  });

  test('forgets removals after ten minutes, but not while it holds a list', () => {
    const [quick, slow] = [emptyRecord().removals, emptyRecord().removals];
    for (const state of [quick, slow]) planRemovals(state, request(namesOf(5), 20));

    expect(planRemovals(slow, request(['late'], 19, 11 * MINUTE)).due).toEqual(['late']);
    expect(planRemovals(quick, request(['late'], 19, 9 * MINUTE)).due).toEqual([]);
    expect(planRemovals(quick, request(['late'], 19, 99 * MINUTE)).due).toEqual([]);
  });

  test('an approval covers the listed clusters, once', () => {
    const state = emptyRecord().removals;
    planRemovals(state, request(namesOf(10), 10));
    approveRemovals(state);

    expect(planRemovals(state, request(namesOf(20), 0))).toMatchObject({
      due: namesOf(10),
      held: { clusters: namesOf(10, 10) },
    });
    planRemovals(state, request([], 20));
    expect(planRemovals(state, request(namesOf(10), 10)).due).toEqual([]);
  });

  test('the grace counts from the first sighting, and an unsure selection removes nothing', () => {
    const state = emptyRecord().removals;
    planRemovals(state, request(['a'], 1, 0, MINUTE));

    expect(planRemovals(state, request(['a'], 1, 1000, MINUTE))).toMatchObject({ due: [], graceEndsAt: MINUTE });
    expect(planRemovals(state, { ...request(['a', 'b'], 1, MINUTE), isUnsure: true }).due).toEqual([]);
    expect(planRemovals(state, request(['a'], 1, MINUTE, MINUTE)).due).toEqual(['a']);
  });
});

describe('a rollout', () => {
  test('never has more than a batch under way, keeps its stages in order, and ends everywhere', () => {
    holds(fc.array(fc.boolean(), { minLength: 1, maxLength: 20 }), fc.integer({ min: 1, max: 5 }), (isFirst, batch) => {
      const policy = policyOf({ stages: [{ name: 'a', selector: { matchLabels: { first: 'true' } }, batch }] });
      const targets = [...isFirst, true].map((first, index) =>
        target(`c${index}`, 'v1', 'ready', { labels: { first: String(first) } }),
      );
      const record = rolling();
      for (let pass = 0; pass <= targets.length; pass++) {
        const { revisionFor } = planRollout(record, policy, targets, pass);
        for (const moved of targets.filter((one) => revisionFor(one) !== one.revisions[0]))
          Object.assign(moved, { revisions: ['v2'], state: 'updating' });
        const underWay = targets.filter(({ state }) => state === 'updating');
        expect(underWay.length).toBeLessThanOrEqual(batch);
        expect(new Set(underWay.map(({ labels }) => labels.first)).size).toBeLessThanOrEqual(1);
        if (underWay[0]?.labels.first === 'false')
          expect(targets.filter(({ labels, revisions }) => labels.first === 'true' && revisions[0] === 'v1')).toEqual(
            [],
          );
        if (underWay[0]) underWay[0].state = 'ready';
      }
      expect(record.good).toEqual(['v1', 'v2']);
    });
  });

  test.each([
    [1, ['v1', 'v2']],
    [2, ['v1']],
  ])('without stages, a revision that fails on %i of ten clusters leaves %j as good', (failing, good) => {
    const record = rolling();

    planRollout(
      record,
      undefined,
      namesOf(10).map((name, index) => target(name, 'v2', index < failing ? 'failed' : 'ready')),
      0,
    );

    expect(record).toMatchObject({ good, barred: [] });
  });

  test('starts a soak again when a cluster stops being ready', () => {
    const [record, policy] = [rolling(), policyOf({ stages: [{ name: 'a', soak: '10m' }] })];
    const gateAt = (minute, state) => planRollout(record, policy, [target('c', 'v2', state)], minute * MINUTE).gate;

    expect([gateAt(0, 'ready'), gateAt(9, 'updating'), gateAt(11, 'ready'), gateAt(21, 'ready')]).toEqual([
      { kind: 'soak', stage: 'a', until: 10 * MINUTE },
      { kind: 'batch', stage: 'a' },
      { kind: 'soak', stage: 'a', until: 21 * MINUTE },
      undefined,
    ]);
  });

  test.each([
    [1, { good: ['v1', 'v2'], barred: [] }],
    ['1', { good: ['v1', 'v2'], barred: [] }],
    [0, { good: ['v1'], barred: [{ revision: 'v2' }] }],
  ])('with a budget of %j, a lasting failure is weighed against it', (maxFailed, expected) => {
    const [record, policy] = [rolling(), policyOf({ stages: [{ name: 'a' }], maxFailed })];
    const targets = [target('c0', 'v2', 'failed'), target('c1', 'v2')];

    expect(planRollout(record, policy, targets, 0).deadlineAt).toBe(30_000);
    planRollout(record, policy, targets, 30_000);
    expect(record).toMatchObject(expected);
  });

  test('does not skip a canary that is offline, and gives a new cluster the last good revision', () => {
    const policy = policyOf({ stages: [{ name: 'canary', selector: { matchLabels: { a: 'b' } } }], maxOffline: 5 });
    const targets = [
      target('c0', 'v1', 'ready', { labels: { a: 'b' }, away: 'offline' }),
      { name: 'new', revisions: [] },
    ];

    const { gate, revisionFor } = planRollout(rolling(), policy, targets, 0);

    expect([gate.kind, targets.map(revisionFor)]).toEqual(['offline', ['v1', 'v1']]);
  });

  const inEnv = (env, ...rest) => ({ ...target(...rest), labels: { env } });
  const envStage = (name, rest) => ({ name, selector: { matchLabels: { env: name } }, ...rest });

  test.each(['before', 'after'])('keeps the gates of clusters that drop out %s the canary has passed', (when) => {
    const policy = policyOf({ stages: [envStage('canary'), envStage('prod', { approval: true })] });
    const [record, targets] = [rolling(), [inEnv('canary', 'c0', 'v2'), inEnv('prod', 'c1')]];
    if (when === 'after') planRollout(record, policy, targets, 0);

    expect(planRollout(record, policy, targets.slice(0, 1), 1, true).gate.kind).toBe('selection');
    const { gate, revisionFor } = planRollout(record, policy, targets, 2);

    expect([gate.kind, targets.map(revisionFor), record.good]).toEqual(['approval', ['v2', 'v1'], ['v1']]);
  });

  test('holds at a stage that selects no cluster, unless no cluster comes after it', () => {
    const [record, policy] = [rolling(), policyOf({ stages: [envStage('canary'), envStage('prod')] })];
    const prod = inEnv('prod', 'c1');

    const { gate, revisionFor } = planRollout(record, policy, [prod], 0);
    expect([gate, revisionFor(prod)]).toEqual([{ kind: 'empty', stage: 'canary' }, 'v1']);
    planRollout(record, policy, [inEnv('canary', 'c0', 'v2')], 1);
    expect(record.good).toEqual(['v1', 'v2']);
  });

  test.each([
    ['first', target('c0')],
    ['second', target('c0', 'v2', 'updating', { isOwedWrite: true })],
  ])('a cluster whose %s write is refused past the deadline counts as failed', (_, refusing) => {
    const targets = [refusing, target('c1')];
    const refusedAt = (maxFailed, ...minutes) => {
      const [record, policy] = [rolling(), policyOf({ stages: [{ name: 'a', batch: 1 }], maxFailed })];
      for (const now of minutes.map((minute) => minute * MINUTE)) {
        planRollout(record, policy, targets, now);
        record.progress.unwritten = unwrittenAfter(record.progress, policy, ['c0'], new Map([['c0', 'no']]), now);
      }
      const { revisionFor } = planRollout(record, policy, targets, 60 * MINUTE);
      return { barred: record.barred.length, given: targets.map(revisionFor) };
    };

    expect(refusedAt(0, 0, 9)).toEqual({ barred: 0, given: ['v2', 'v1'] });
    expect(refusedAt(0, 0, 10)).toEqual({ barred: 1, given: ['v1', 'v1'] });
    expect(refusedAt(1, 0, 10)).toEqual({ barred: 0, given: ['v2', 'v2'] });
  });

  test('a write that succeeds clears the refusals before it', () => {
    const progress = { unwritten: { c0: { since: 0, isOverdue: true } } };

    expect(unwrittenAfter(progress, policyOf({ stages: [{ name: 'a' }] }), ['c0'], new Map(), 0)).toBeUndefined();
  });

  test('the patience with an error starts at the error', () => {
    const [record, policy] = [rolling(), policyOf({ stages: [{ name: 'a' }] })];
    const planAt = (now, state) => planRollout(record, policy, [target('c', 'v2', state)], now);

    planAt(0, 'updating');
    expect(planAt(40_000, 'failed').deadlineAt).toBe(70_000);
    planAt(70_000, 'failed');
    expect(record.barred).toHaveLength(1);
  });

  test('a window is open from its start for its duration, in its time zone', () => {
    const window = { start: '0 2 * * SAT', duration: 120 * MINUTE, timeZone: 'Europe/Paris' };
    const at = (time) => Date.parse(`2030-01-${time}:00Z`);

    expect(['05T00:59', '05T01:00', '05T02:59', '05T03:00'].map((time) => opensAt(window, at(time)))).toEqual([
      at('05T01:00'),
      undefined,
      undefined,
      at('12T01:00'),
    ]);
  });

  test('status and history stay small when 3,500 clusters fail at length', () => {
    const targets = namesOf(3500).map((name) =>
      target(name.padEnd(63, 'x'), 'v2', 'failed', { message: 'x'.repeat(1000) }),
    );
    const record = rolling();
    const rollout = planRollout(record, undefined, targets, 0);
    const outcomes = { written: new Set(), errors: new Map(), removals: { due: [], inGrace: [] } };

    const { summary, status } = summarise({ ...outcomes, found: { targets, unwanted: [] }, record, rollout });

    expect(summary.clusters.failed.count).toBe(3500);
    expect(JSON.stringify(summary).length).toBeLessThan(16 * 1024);
    expect(JSON.stringify(status).length).toBeLessThan(160 * 1024);
  });
});

test('however objects grow and shrink, works fit, and none that is wanted leaves a work that would delete it', () => {
  const owner = { key: 'a:b', isAdmin: true };
  const texts = [1, 120, 260, 480].map((kib) => 'x'.repeat(kib * 1024));
  const itemOf = (text, index) => {
    const manifest = {
      ...ConfigMap.named(`m${index}`, 'default', { annotations: { 'fleetwright.io/marker': 'm' } }),
      data: { text },
    };
    return { id: `/ConfigMap/default/m${index}`, manifest, marker: 'm', resource: ConfigMap, replaces: false };
  };
  const asApplied = ({ work, live }) => {
    const generation = (live?.metadata.generation ?? 0) + 1;
    const manifests = work.spec.workload.manifests.map(({ kind, metadata: { name, namespace } }) => ({
      resourceMeta: { kind, name, namespace },
      conditions: [{ type: 'Available', status: 'True' }],
      statusFeedback: { values: [{ name: 'marker', fieldValue: { string: 'm' } }] },
    }));
    const status = { conditions: [{ type: 'Applied', observedGeneration: generation }], resourceStatus: { manifests } };
    return { ...work, metadata: { ...work.metadata, generation, finalizers: [WORK_FINALIZER] }, status };
  };
  const sizes = fc.array(fc.nat(3), { minLength: 1, maxLength: 4 });

  const property = fc.property(sizes, sizes, (...revisions) => {
    let works = [];
    for (const revision of revisions) {
      const bundle = bundleOf(owner, 'r', revision.map((size) => texts[size]).map(itemOf));
      for (let pass = 0; pass < 4; pass++) {
        const before = works.flatMap(entriesOf);
        works = new WorkPlanner(owner).plan('c', works, before, bundle).put.map(asApplied);
        works.forEach(checkWorkSize);
        const homes = new Map(works.flatMap(entriesOf).map(({ id, work }) => [id, work.metadata.name]));
        const owned = before.filter(({ id, isOrphaned }) => !isOrphaned && bundle.items.some((item) => item.id === id));
        expect(owned.map(({ id }) => homes.get(id))).toEqual(owned.map(({ work }) => work.metadata.name));
      }
      const delivered = works
        .flatMap(entriesOf)
        .map(({ id, manifest, isOrphaned }) => [id, manifest.data.text.length, isOrphaned]);
      expect(delivered.sort()).toEqual(bundle.items.map(({ id, manifest }) => [id, manifest.data.text.length, false]));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test.each([
  [{ observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2 }, 'updating'],
  [{ observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 2 }, 'updating'],
  [{ observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2 }, 'updating'],
  [{ observedGeneration: 2, conditions: [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded' }] }, 'failed'],
  [{ observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 }, 'ready'],
])('a Deployment with the status %j is %s', (status, state) => {
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { generation: 2 },
    spec: { replicas: 2 },
    status,
  };

  expect(readinessOf(deployment).state).toBe(state);
});
