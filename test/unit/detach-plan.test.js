import fc from 'fast-check';
import { planWorkRemoval } from '../../activities/import/graceful-removal.ts';
import { KEEP_ON_DETACH_LABEL, ManifestWork, WORK_FINALIZER } from '../../activities/shared/ocm.ts';
import { holds } from '../support/property.js';

const traits = fc.record({
  name: fc.constantFrom('app', 'c-klusterlet', 'c-klusterlet-crds', 'addon-search-deploy', 'c-klusterlet-addon-x'),
  priority: fc.constantFrom('0', '7', '100', '101', 'soon'),
  ...Object.fromEntries(['postponed', 'kept', 'orphaned', 'applied', 'deleting'].map((name) => [name, fc.boolean()])),
});

const workWith = (t) => ({
  ...ManifestWork.named(t.name, 'c', {
    generation: 2,
    finalizers: [WORK_FINALIZER],
    deletionTimestamp: t.deleting ? '2030-01-01T00:00:00Z' : undefined,
    labels: t.kept ? { [KEEP_ON_DETACH_LABEL]: 'true' } : {},
    annotations: {
      'open-cluster-management.io/cleanup-priority': t.priority,
      ...(t.postponed && { 'open-cluster-management/postpone-delete': '' }),
    },
  }),
  spec: { deleteOption: { propagationPolicy: t.orphaned ? 'Orphan' : 'Foreground' } },
  status: { conditions: [{ type: 'Applied', status: 'True', observedGeneration: t.applied ? 2 : 1 }] },
  traits: t,
});

test('a detach removes exactly the works that are safe to remove now, and is done only when none is left', () => {
  holds(fc.array(traits.map(workWith), { maxLength: 8 }), fc.boolean(), fc.boolean(), (works, windowIsOver, purge) => {
    const rank = ({ priority }) => ({ 7: 7, 100: 100 })[priority] ?? 0;
    const apps = works.filter((work) => work.traits.name === 'app');
    const safe = apps.filter(
      ({ traits: t }) =>
        !t.deleting &&
        (windowIsOver || !t.postponed) &&
        (purge || !t.kept || (t.orphaned && t.applied)) &&
        apps.every((other) => rank(other.traits) >= rank(t)),
    );

    const { remove, blocker } = planWorkRemoval(works, { windowIsOver, purge });

    expect(remove).toEqual(safe);
    expect(blocker === undefined).toBe(works.every(({ metadata }) => /^c-klusterlet(-crds)?$/.test(metadata.name)));
  });
});
