import { setTimeout as sleep } from 'node:timers/promises';
import { ManagedCluster, ManifestWork } from '../activities/shared/ocm.ts';
import { ConfigMap } from '../kube/kinds.ts';
import { describeObject, hashOf } from '../kube/objects.ts';
import { SCENES } from '../sandbox/demo/scenes.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Fleet } from '../starters/operations/fleet.ts';
import { listAll, statusOf } from '../starters/operations/statuses.ts';
import { Arena } from './arena.ts';
import { FAULTS, pick, seeded, type Random } from './faults.ts';
import { describeWrite, inventoryOf, leaksOf, writesOf, writesThatNeverStop } from './observations.ts';

const FAULTS_PER_RUN = 8;
const SETTLE_TIMEOUT_MS = 180_000;

/** Where a run ended. That of a run without faults is what every other must match. */
export interface Ending {
  inventory: string[];
  deletes: string[];
  violations: string[];
}

/** Polls through outages of Temporal until `whatIsMissing` returns nothing. */
async function until(whatIsMissing: () => Promise<string | undefined>): Promise<void> {
  for (const deadline = Date.now() + SETTLE_TIMEOUT_MS; ;) {
    const missing = await whatIsMissing().catch(() => 'Temporal does not answer');
    if (missing === undefined) return;
    if (Date.now() > deadline) throw new Error(`the fleet did not converge: ${missing}`);
    await sleep(500);
  }
}

/** The users' changes are the demo's: imports, a hub, a rollout with a rollback, a provider upgrade, the add-on. */
async function playScenes({ stage, fleet }: Arena): Promise<void> {
  const waitFor: Fleet['waitFor'] = async (id, isReached) => {
    let status;
    await until(async () => {
      status = await statusOf(fleet.temporal, id);
      return status && isReached(status) ? undefined : `${id} is ${JSON.stringify(status)}`;
    });
    return status;
  };
  const patient = Object.assign(Object.create(fleet) as Fleet, { waitFor });
  const reach = async (ids: string[], phase?: string): Promise<void> => {
    for (const id of ids)
      await waitFor(id, (status) => (phase ? status.phase === phase : status.health === 'Ready'), 0);
  };
  await Promise.all(SCENES.map((scene) => scene.play({ ...stage, fleet: patient, reach, say: () => undefined })));
}

async function injectFaults(arena: Arena, random: Random, count: number, say: (text: string) => void): Promise<void> {
  for (let injected = 0; injected < count; injected++) {
    await sleep(500 + random() * 2500);
    const [name, inject] = pick(Object.entries(FAULTS), random);
    say(name);
    await inject(arena, random);
  }
}

/** Pauses a cluster, gives its workflows something to repair, and returns what was written for it all the same. */
async function writesUnderPause(arena: Arena, random: Random, disturb: () => Promise<void>): Promise<string[]> {
  const { fleet, stage } = arena;
  const { name } = pick(stage.clusters, random);
  await until(async () =>
    (await fleet.request(name, { name: 'pause' }, 'chaos')).confirmed ? undefined : 'the pause is not confirmed',
  );
  const before = (await writesOf(arena)).length;
  await stage.hub.client.patch(ManifestWork.named(`${name}-klusterlet`, name), { spec: { manifestConfigs: [] } });
  await disturb();
  const writes = (await writesOf(arena))
    .slice(before)
    .filter(({ objectRef }) => objectRef?.namespace === name || objectRef?.name === name);
  await stage.hub.client.patch(ManagedCluster.named(name), {
    metadata: { annotations: { 'fleetwright.io/paused': null } },
  });
  return writes.map(describeWrite);
}

/** Seed 0 injects no fault. */
export async function runSeed(sandbox: Sandbox, seed: number, say: (text: string) => void): Promise<Ending> {
  const random = seeded(seed);
  const arena = await Arena.build(sandbox);
  const { hub, clusters } = arena.stage;
  const faults = (count: number): Promise<void> => injectFaults(arena, random, seed === 0 ? 0 : count, say);
  const namespaces = ['default', ...clusters.map(({ name }) => name)];
  const foreign = await Promise.all(
    namespaces.map((namespace) => hub.client.create(ConfigMap.named('someone-elses', namespace))),
  );

  await Promise.all([playScenes(arena), faults(FAULTS_PER_RUN)]);
  const underPause = await writesUnderPause(arena, random, () => faults(2));
  await until(async () => {
    const statuses = await listAll(arena.fleet.temporal);
    const unready = statuses.find(({ health }) => health !== 'Ready');
    return statuses.length === 0 || unready
      ? JSON.stringify(unready && (await statusOf(arena.fleet.temporal, unready.id)))
      : undefined;
  });

  const endless = await writesThatNeverStop(arena);
  const changed = await Promise.all(
    foreign.map(async (object) =>
      hashOf(await hub.client.get(object)) === hashOf(object) ? [] : describeObject(object),
    ),
  );
  const found = {
    'written under a pause': underPause,
    'written after settling': endless,
    'changed, though foreign': changed.flat(),
    leaked: await leaksOf(arena),
  };
  return {
    inventory: await inventoryOf(arena),
    deletes: (await writesOf(arena)).filter(({ verb }) => verb === 'delete').map(describeWrite),
    violations: Object.entries(found).flatMap(([what, items]) => items.map((item) => `${what}: ${item}`)),
  };
}

export function differences(ending: Ending, reference: Ending): string[] {
  const only = (items: string[], others: string[], what: string): string[] =>
    items.filter((item) => !others.includes(item)).map((item) => `${what}: ${item}`);
  return [
    ...only(reference.inventory, ending.inventory, 'missing'),
    ...only(ending.inventory, reference.inventory, 'extra'),
    ...only(ending.deletes, reference.deletes, 'not deleted without faults'),
  ];
}
