import { editMetadata } from '../../kube/edit.ts';
import { describeObject } from '../../kube/objects.ts';
import type { Pause } from '../shared/requests.ts';
import { removalIdOf } from './brake.ts';
import type { Context } from './config.ts';
import { reportingFaults, type Fault } from './faults.ts';
import { sample, type Sample } from './fleet-summary.ts';
import { fingerprintOf, openDeployable, reopen, type Intent, type Opened, type Ticket } from './gate.ts';
import { isMarkedBy } from './hub-object.ts';
import { inventoryKeyOf, readInventory, type Listed } from './inventory.ts';
import { FINALIZER, isGenerated, isLocal, namespaceOf } from './names.ts';
import { policyOf } from './policy.ts';
import * as records from './record.ts';
import { hostOf, revisionIdOf, snapshot, type RevisionStore } from './revision.ts';
import { invalid, isPlaced, specOf } from './spec.ts';
import { writeHostStatus, writeStatus } from './status.ts';
import { listWorks } from './survey.ts';

export interface Work {
  state: 'work';
  ticket: Ticket;
  intent: Intent;
  generation?: number;
  /** The revision that the Deployable asks for. Missing if it asks for nothing anywhere. */
  revision?: string;
  /** Why that revision is barred. */
  barred?: string;
  goodRevisions: string[];
  /** Present if the hub has objects or should have. Without a revision they go. */
  hub?: { revision?: string; isLarge: boolean };
  /** The hub should have objects, but no revision is fit for it yet, so it is left alone. */
  hubWaits?: boolean;
  hasFleet: boolean;
}

export type Prepared =
  | Work
  | { state: 'paused'; pause: Pause }
  | { state: 'refused'; fault: Fault; generation?: number }
  | { state: 'abandoned'; id: string; left: Sample }
  | { state: 'idle' | 'noTemplate' | 'generated' | 'detached' | 'gone'; generation?: number };

/** Past this many objects, syncing the hub can take many seconds. */
const FEW_OBJECTS = 20;

interface Stored {
  record?: records.DeployableRecord;
  inventory: Listed[];
}

const hasFinalizer = ({ deployable }: Opened): boolean => deployable.metadata.finalizers?.includes(FINALIZER) ?? false;

function withdrawal(opened: Opened, { record, inventory }: Stored): Work {
  const { key, deployable, intent } = opened;
  return {
    state: 'work',
    ticket: { key, fingerprint: fingerprintOf(deployable) },
    intent,
    generation: deployable.metadata.generation,
    goodRevisions: [],
    hub: inventory.length > 0 ? { isLarge: inventory.length > FEW_OBJECTS } : undefined,
    // Without a record there is no telling, so the works are looked for.
    hasFleet: record ? record.placed === true : hasFinalizer(opened),
  };
}

/** A Deployable that is missing may only be late in a restore, so what it left goes only with an approval. */
async function prepareAbandoned(context: Context, opened: Opened, stored: Stored): Promise<Prepared> {
  const { hub, store } = context;
  const { key } = opened;
  const [works, objects] = await Promise.all([
    listWorks(context, key, true),
    Promise.all(stored.inventory.map((entry) => hub.get(entry))),
  ]);
  const ours = objects.flatMap((object) => (object && isMarkedBy(key, object) ? [object] : []));
  const left = [...ours, ...works].map(describeObject).sort();
  if (left.length === 0 || stored.record?.abandoned?.isApproved)
    return { ...withdrawal(opened, stored), hasFleet: works.length > 0 };
  const id = removalIdOf(left);
  await records.editRecord(store, key, (record) => {
    if (record.abandoned?.id !== id) record.abandoned = { id };
  });
  return { state: 'abandoned', id, left: sample(left) };
}

async function prepareSync(
  context: Context,
  revisions: RevisionStore,
  opened: Opened,
  stored: Stored,
): Promise<Prepared> {
  const { hub, store } = context;
  const { key, deployable, isAdmin } = opened;
  const { generation } = deployable.metadata;
  const spec = specOf(deployable);
  if (!spec.template) return { state: 'noTemplate', generation };
  const before = withdrawal(opened, stored);
  const placed = isPlaced(spec);
  if (!placed && !isLocal(deployable))
    return stored.record || before.hub || hasFinalizer(opened) ? before : { state: 'idle', generation };

  const policy = policyOf(deployable);
  if (!isAdmin && hostOf(deployable)?.startsWith(`${namespaceOf(key)}/`) === false)
    throw invalid('its hosting-subscription is in another namespace, which only adminNamespaces may name');
  const revision = await snapshot(deployable, (reference) => hub.get(reference));
  const id = revisionIdOf(revision);
  const hasFleet = placed || before.hasFleet;
  const isListed = stored.record?.revisions.includes(id) ?? false;
  await Promise.all([
    editMetadata(hub, deployable, { addFinalizers: [FINALIZER] }),
    revisions.write(key, id, revision, isListed),
  ]);
  let { record } = stored;
  if (record?.current !== id || record.placed !== hasFleet || record.abandoned || !isListed) {
    ({ record } = await records.editRecord(store, key, (latest) => {
      records.setCurrent(latest, id);
      Object.assign(latest, { placed: hasFleet, abandoned: undefined });
    }));
  }

  // In a staged rollout the hub comes last: it gets a revision once that has proved good.
  const onHub = policy && placed ? records.lastGood(record) : records.wantedRevision(record);
  const hubWaits = isLocal(deployable) && onHub === undefined;
  const count = revision.sources.reduce(
    (sum, { template: { items } }) => sum + (Array.isArray(items) ? items.length : 1),
    0,
  );
  const step = isLocal(deployable)
    ? { revision: onHub, isLarge: count > FEW_OBJECTS || before.hub?.isLarge === true }
    : before.hub;
  return {
    ...before,
    revision: id,
    barred: records.whyBarred(record, id),
    goodRevisions: record.good.toReversed(),
    hub: hubWaits ? undefined : step,
    hubWaits,
    hasFleet,
  };
}

/** Checks the gates and the spec, and stores the revision that the Deployable asks for. */
export async function prepare(context: Context, revisions: RevisionStore, key: string): Promise<Prepared> {
  const { store } = context;
  const [opened, record, inventory] = await Promise.all([
    openDeployable(context, key),
    records.readRecord(store, key),
    readInventory(store, key),
  ]);
  const { deployable, pause, intent, isGone } = opened;
  const stored = { record, inventory };
  const hasTraces = record !== undefined || inventory.length > 0 || hasFinalizer(opened);
  if (isGenerated(deployable) && !hasTraces) return { state: 'generated' };
  if (intent !== 'sync' && !hasTraces) return { state: intent === 'detach' ? 'detached' : 'gone' };
  if (pause) return { state: 'paused', pause };
  if (isGone) return prepareAbandoned(context, opened, stored);
  if (intent !== 'sync') return withdrawal(opened, stored);
  const prepared = await reportingFaults(context, opened, () => prepareSync(context, revisions, opened, stored));
  return 'cause' in prepared
    ? { state: 'refused', fault: prepared, generation: deployable.metadata.generation }
    : prepared;
}

/** Forgets a Deployable that has nothing left anywhere. False if it has changed. */
export async function release(context: Context, revisions: RevisionStore, ticket: Ticket): Promise<boolean> {
  const { hub, store } = context;
  const opened = await reopen(context, ticket);
  if (!opened) return false;
  const { key, deployable, intent } = opened;
  await revisions.delete(key, (await records.readRecord(store, key))?.revisions ?? []);
  await Promise.all([store.delete(records.recordKeyOf(key)), store.delete(inventoryKeyOf(key))]);
  await writeHostStatus(hub, opened, undefined);
  if (intent !== 'delete')
    await writeStatus(hub, deployable, { phase: '', message: intent === 'detach' ? 'detached' : undefined });
  await editMetadata(hub, deployable, { removeFinalizers: [FINALIZER] });
  return true;
}
