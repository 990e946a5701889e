import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { Context } from './config.ts';
import type { Fault } from './faults.ts';
import { sample, type Sample } from './fleet-summary.ts';
import { reopen, type Opened, type Ticket } from './gate.ts';
import { HubSync } from './hub-sync.ts';
import { HUB, plural } from './names.ts';
import { dropUnusedRevisions, editRecord, markGood } from './record.ts';
import { render, type Rendering } from './render.ts';
import type { RevisionStore } from './revision.ts';
import { writeHostStatus, writeStatus } from './status.ts';

const MAX_FAULTS = 10;
/** A host's status holds an entry for each of its Deployables. */
const MAX_STATUS_BYTES = 16 * 1024;

export interface HubRequest {
  /** Missing when everything is to go. */
  revision?: string;
  /** Whether the clusters' step writes the Deployable's status and judges its revision. */
  hasFleet: boolean;
}

export interface HubResult {
  objects: number;
  /** The first failure, with the others' messages. */
  fault?: Fault;
  failed: Sample;
  unready: Sample;
  going: Sample;
  kept: Sample;
  yielded: Sample;
  /** Whether the inventory is empty now. */
  isClear: boolean;
  needsRetry: boolean;
}

function resourceStatusOf({ live: all, kept }: HubSync, { items }: Rendering, { host }: Opened): unknown {
  // A host's status that held itself would change, and wake the workflow, with every pass.
  const live = all.filter(({ metadata }) => metadata.uid !== host?.metadata.uid);
  const statuses = live.filter(({ status }) => status).map((object) => [describeObject(object), object.status]);
  const status =
    items.length === 1 && kept.length === 0
      ? live[0]?.status
      : { objects: Object.fromEntries(statuses) as object, kept };
  return JSON.stringify(status ?? {}).length <= MAX_STATUS_BYTES ? status : undefined;
}

/** Applies a revision to the hub and prunes what it no longer has. Undefined if the Deployable has changed. */
export async function syncHub(
  context: Context,
  revisions: RevisionStore,
  ticket: Ticket,
  { revision, hasFleet }: HubRequest,
): Promise<HubResult | undefined> {
  const { hub, store } = context;
  const opened = await reopen(context, ticket);
  if (!opened) return undefined;
  const { key, deployable, isAdmin } = opened;
  const stored = revision === undefined ? undefined : await revisions.read(key, revision);
  if (revision !== undefined && !stored)
    throw new Problem('Revision lost', `revision ${revision} is no longer stored`, {
      nextAction: 'Publish a new one.',
    });
  const rendering = stored ? await render(hub, stored, { key, isAdmin, cluster: HUB }) : { items: [], problems: [] };

  const sync = new HubSync(context, opened, ticket);
  await sync.run(rendering);
  if (sync.isInterrupted) return undefined;

  const faults = [...sync.faults, ...sync.broken];
  const messages = faults.map(({ message }) => message);
  const reason = messages.slice(0, MAX_FAULTS).join('; ').slice(0, 4000) || undefined;
  const isSyncing = revision !== undefined;
  if (isSyncing || reason) {
    const resourceStatus = resourceStatusOf(sync, rendering, opened);
    const message = sync.unready[0] ?? `${plural(sync.live.length, 'object')} in sync`;
    await Promise.all([
      hasFleet ||
        writeStatus(hub, deployable, { phase: reason ? 'Failed' : 'Deployed', reason, message, resourceStatus }),
      writeHostStatus(hub, opened, { phase: reason ? 'Failed' : 'Subscribed', reason, resourceStatus }),
    ]);
  } else if (sync.remaining === 0) {
    await writeHostStatus(hub, opened, undefined);
  }
  if (isSyncing && !hasFleet) {
    const { record } = await editRecord(store, key, (latest) => {
      if (!reason && sync.unready.length === 0 && latest.current === revision) markGood(latest, revision);
    });
    await dropUnusedRevisions(store, revisions, key, record, new Set());
  }
  return {
    objects: rendering.items.length,
    fault: faults[0] && { ...faults[0], message: reason ?? '' },
    failed: { ...sample(messages), first: messages.slice(0, MAX_FAULTS) },
    unready: sample(sync.unready),
    going: sample(sync.going),
    kept: sample(sync.kept),
    yielded: sample(sync.yielded),
    isClear: sync.remaining === 0,
    needsRetry: sync.needsRetry,
  };
}
