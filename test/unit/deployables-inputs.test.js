import fc from 'fast-check';
import { withOverrides } from '../../activities/deployables/overrides.ts';
import { parsePolicy } from '../../activities/deployables/policy.ts';
import { valueAt } from '../../activities/deployables/readiness.ts';
import { Problem } from '../../kube/problem.ts';
import { matchesSelector, parseSelector } from '../../kube/selectors.ts';
import { appliedOver, parseDeployable } from '../../starters/operations/deployables.ts';
import { holds } from '../support/property.js';

const overridden = (template, ...clusterOverrides) =>
  withOverrides(template, [{ clusterName: 'c', clusterOverrides }], 'c');

function succeedsOrExplains(parse) {
  try {
    parse();
  } catch (error) {
    expect(error).toBeInstanceOf(Problem);
  }
}

test('an override sets its path, creating maps, and leaves the template as it was', () => {
  const name = fc.constantFrom('a', 'b', 'constructor', 'toString');
  holds(fc.array(name, { minLength: 1, maxLength: 4 }), fc.string(), (names, value) => {
    const template = { a: { kept: true } };
    const result = overridden(template, { path: names.join('.'), value });
    expect([valueAt(result, names.join('.')), template]).toEqual([value, { a: { kept: true } }]);
  });
});

test.each([
  [{ value: 1 }, 'needs a path'],
  [{ path: 7, value: 1 }, 'needs a path'],
  [{ path: 'a' }, 'needs a value'],
  [{ path: '__proto__.x', value: 1, kind: 'A' }, 'not a path'],
  [{ path: 'list.0', value: 1, kind: 'A' }, 'not a map'],
  [{ path: '.', value: 'text' }, 'only a map'],
  [{ path: 'spec.x', value: 1 }, 'needs the kind or name'],
  [{ path: 'spec.x', value: 1, name: 'absent' }, 'matches no object'],
])('the override %j is refused', (override, fault) => {
  expect(() => overridden({ kind: 'List', items: [{ kind: 'A', list: [1] }] }, override)).toThrow(fault);
});

test('the path "." replaces the template, and later overrides build on it', () => {
  expect(overridden({ a: 1 }, { path: '.', value: { b: 2 } }, { path: 'c', value: 3 })).toEqual({ b: 2, c: 3 });
});

test.each([
  ['', 'is required'],
  ['stages: []', 'stages'],
  ['stages: [{name: a}, {name: a}]', 'need different names'],
  ['stages: [{name: a, batch: 0}]', 'stages[0].batch'],
  ['stages: [{name: a, batch: 150%}]', 'stages[0].batch'],
  ['stages: [{name: a, soak: 10}]', 'with a unit'],
  ['stages: [{name: a, selector: {env: prod}}]', 'env'],
  ['stages: [{name: a, window: {start: soon, duration: 1h}}]', 'never opens'],
  ['stages: [{name: a, window: {start: "0 2 * * *", duration: 1h, timeZone: Mars/Olympus}}]', 'never opens'],
])('the rollout %j is refused', (text, fault) => {
  expect(() => parsePolicy(text, 'test')).toThrow(fault);
});

test('any rollout, selector or Deployable is read or refused with a reason', () => {
  holds(fc.string(), fc.jsonValue(), (text, value) => {
    succeedsOrExplains(() => parseSelector(text));
    succeedsOrExplains(() =>
      parsePolicy(JSON.stringify({ stages: [{ name: 'a', window: { start: text, duration: '1h' } }, value] }), 't'),
    );
    succeedsOrExplains(() => parseDeployable({ metadata: { name: 'a' }, spec: { placement: value } }, 'n', 't'));
  });
});

test.each([
  ['env=prod', true],
  ['env == prod, tier != web', true],
  ['env in (dev, prod),!legacy', true],
  ['env notin (dev,prod)', false],
  ['env,tier', false],
  ['*', true],
])('the selector %j matches env=prod: %s', (text, expected) => {
  expect(matchesSelector(parseSelector(text), { env: 'prod' })).toBe(expected);
});

test.each(['', 'env=prod,', '!env=prod', 'env in prod'])('the selector %j is refused', (text) => {
  expect(() => parseSelector(text)).toThrow('cannot read');
});

test('an apply removes the annotations that it set before, and keeps a pause and the finalizer', () => {
  const file = (annotations) => parseDeployable({ metadata: { name: 'a', annotations } }, 'n', 't');
  const live = appliedOver(undefined, file({ old: '1' }));
  live.metadata.finalizers = ['f'];
  live.metadata.annotations['fleetwright.io/paused'] = 'true';

  const { metadata } = appliedOver(live, file({ new: '1' }));

  expect(metadata).toMatchObject({ finalizers: ['f'], annotations: { new: '1', 'fleetwright.io/paused': 'true' } });
  expect(metadata.annotations.old).toBeUndefined();
});
