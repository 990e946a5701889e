import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { ManifestWork } from '../../activities/shared/ocm.ts';
import { WriteLog } from '../../kube/write-log.ts';
import { RecheckOrder } from '../../starters/watcher/recheck-order.ts';
import { RightOfWay } from '../../starters/watcher/right-of-way.ts';
import { Router } from '../../starters/watcher/router.ts';
import { WakeQueue } from '../../starters/watcher/wake-queue.ts';
import { eventually } from '../support/eventually.js';

const ids = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** A queue whose workers are stuck until `release` is called. */
function queueWith(send = () => {}) {
  const sent = [];
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const options = {
    async send(id) {
      send(id);
      sent.push(id);
    },
    awaitWorker: () => released,
    rightOfWay: new RightOfWay(),
    onError() {},
  };
  return { queue: new WakeQueue(options, new AbortController().signal), sent, release };
}

test('a change passes a backlog, which waits for the workers and then all arrives, rechecks last', async () => {
  const { queue, sent, release } = queueWith();
  const [starts, rechecks] = [ids('start', 500), ids('recheck', 200)];
  for (const id of starts) queue.addBulk(id);
  await eventually(() => expect(sent).toEqual(expect.arrayContaining(['start-0'])));
  for (const id of rechecks) queue.addRecheck(id);

  queue.addChange('recheck-100');
  await eventually(() => expect(sent).toContain('recheck-100'));
  expect(sent.length).toBeLessThan(100);

  release();
  await eventually(() => expect(sent.toSorted()).toEqual([...starts, ...rechecks].sort()));
  expect(sent.indexOf('recheck-199')).toBe(sent.length - 1);
});

test('a backlog starts no batch until a worker has dealt with the change that passed it', async () => {
  const [sent, awaited] = [[], new Map()];
  let isHeld = true;
  const options = {
    send: async (id) => void sent.push(id),
    awaitWorker: async (id) => isHeld && new Promise((resolve) => awaited.set(id, resolve)),
    rightOfWay: new RightOfWay(),
    onError() {},
  };
  const queue = new WakeQueue(options, new AbortController().signal);
  for (const id of ids('start', 100)) queue.addBulk(id);
  await eventually(() => expect(awaited.size).toBe(2));
  queue.addChange('urgent');
  while (!awaited.has('urgent')) await setImmediate();
  const before = sent.length;

  isHeld = false;
  for (const [id, resolve] of awaited) if (id !== 'urgent') resolve();
  await setImmediate();
  expect(sent).toHaveLength(before);

  awaited.get('urgent')();
  await eventually(() => expect(sent).toHaveLength(101));
});

test('others wait until every change with the right of way has passed, and those changes for nobody', async () => {
  const rightOfWay = new RightOfWay();
  const finish = {};
  for (const id of ['first', 'second']) rightOfWay.grant(id, new Promise((resolve) => (finish[id] = resolve)));
  const turn = rightOfWay.turnOf('bulk');
  const isWaiting = () => Promise.race([turn.then(() => false), setImmediate(true)]);
  expect([rightOfWay.turnOf('first'), rightOfWay.turnOf('second')]).toEqual([undefined, undefined]);

  finish.first();
  expect(await isWaiting()).toBe(true);
  finish.second();
  expect(await isWaiting()).toBe(false);
  expect(rightOfWay.turnOf('bulk')).toBeUndefined();
});

test('changes that never finish hold the others only for a while', async () => {
  const rightOfWay = new RightOfWay();
  let holds = 0;
  for (; holds < 10; holds++) {
    rightOfWay.grant(`stuck-${holds}`, new Promise(() => {}));
    if (!rightOfWay.turnOf('bulk')) break;
    await rightOfWay.turnOf('bulk');
  }

  expect(holds).toBeGreaterThan(0);
  expect(holds).toBeLessThan(10);
});

test('after a list of metadata, the first event of an object wakes its workflow whatever it holds', async () => {
  const woken = [];
  const router = new Router(new WriteLog(), (key) => woken.push(key));
  router.want('edge');
  const handlers = router.handlersFor({
    kind: ManifestWork,
    listsMetadataOnly: true,
    concerns: () => ['edge'],
    inputs: ({ status }) => status?.isAvailable === true,
  });
  const work = (resourceVersion, status) => ({ ...ManifestWork.named('agent', 'edge', { resourceVersion }), status });
  handlers.changed(work('1'), true);
  router.finishListing();

  handlers.changed(work('2', { isAvailable: false }), false);
  handlers.changed(work('3', { isAvailable: false }), false);
  await setImmediate();

  expect(woken).toEqual(['edge']);
});

test('20,000 changes to one workflow are merged, and the last is followed by a wake-up', async () => {
  const { queue, sent } = queueWith();
  queue.addChange('busy');
  await eventually(() => expect(sent).toEqual(['busy']));

  for (let count = 0; count < 20_000; count++) queue.addChange('busy');

  await eventually(() => expect(sent).toEqual(['busy', 'busy']));
});

test('whatever the mix of changes and failures, every workflow is woken after its last change', async () => {
  const step = fc.tuple(fc.constantFrom('addChange', 'addBulk', 'addRecheck'), fc.nat(60), fc.boolean());
  const runs = fc.sample(fc.array(step, { minLength: 50, maxLength: 200 }), { seed: 1, numRuns: 30 });
  await Promise.all(
    runs.map(async (steps) => {
      const [owed, failing] = [new Set(), new Set()];
      const { queue, release } = queueWith((id) => {
        if (failing.delete(id)) throw new Error('Temporal is down');
        owed.delete(id);
      });
      release();
      for (const [add, id, fails] of steps) {
        owed.add(`${id}`);
        if (fails) failing.add(`${id}`);
        queue[add](`${id}`);
        if (id % 3 === 0) await new Promise((resolve) => setTimeout(resolve, id % 20));
      }
      await eventually(() => expect([...owed]).toEqual([]));
    }),
  );
});

test('after a restart, a workflow that lacks an input is rechecked first, and then those with the newest', () => {
  const order = new RecheckOrder();
  const keys = ids('cluster', 100);
  for (const [index, key] of keys.entries()) {
    const note = (kind, name, resourceVersion = '1') => order.note(key, { kind, metadata: { name, resourceVersion } });
    note('ManagedCluster', key, key === 'cluster-7' ? '5000' : `${index + 1}`);
    if (key !== 'cluster-3') note('Secret', `${key}-import`);
    if (index % 2 === 1) note('Secret', `${key}-admin-kubeconfig`);
    if (index > 1) note('ServiceAccount', 'agent');
  }

  const ranked = order.rank(keys).sort((a, b) => b.rank - a.rank);

  expect(ranked.slice(0, 5).map(({ key }) => key)).toEqual([3, 0, 1, 7, 99].map((index) => keys[index]));
});
