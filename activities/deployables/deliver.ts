import { isDeepStrictEqual } from 'node:util';
import { recordEvent, type EventText } from '../../kube/events.ts';
import { describeObject, isDeleting } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { some } from '../../kube/text.ts';
import { planRemovals, type RemovalPlan } from './brake.ts';
import { ANY_CLUSTER, Bundles } from './bundles.ts';
import type { Context } from './config.ts';
import { reportingFaults, type Fault } from './faults.ts';
import { summarise, type FleetSummary } from './fleet-summary.ts';
import { reopen, type Opened, type Ticket } from './gate.ts';
import { FAMILY, plural, ROLLING_TARGET } from './names.ts';
import { policyOf, type Policy } from './policy.ts';
import { dropUnusedRevisions, editRecord, lastGood, whyBarred, type DeployableRecord } from './record.ts';
import type { RevisionStore } from './revision.ts';
import { isPlaced, specOf } from './spec.ts';
import { planRollout, unwrittenAfter, type RolloutPlan } from './stages.ts';
import { writeStatus } from './status.ts';
import { checkRevision, survey, type Survey, type Surveyed } from './survey.ts';
import { Deployable } from './kinds.ts';
import { WorkPlanner } from './work-plan.ts';
import { writeWorks, type Job, type Written } from './work-writing.ts';

const MAX_KEPT = 50;

export interface Delivery extends FleetSummary {
  /** Some writes failed. */
  needsRetry: boolean;
  /** The hub's own copy has a new good revision to follow, or has the status to itself again. */
  concernsHub: boolean;
}

interface Decision {
  rollout: RolloutPlan;
  removals: RemovalPlan;
  /** What has come about with this decision, and not before. */
  news: EventText[];
  hasNewVerdict: boolean;
}

function decide(context: Context, opened: Opened, found: Survey, record: DeployableRecord, policy?: Policy): Decision {
  const { key, intent, isGone } = opened;
  const now = Date.now();
  const { current = '' } = record;
  const before = { good: lastGood(record), barred: whyBarred(record, current), held: record.removals.held?.id };
  const unwanted = found.unwanted.filter(({ works }) => !works.every(isDeleting)).map(({ name }) => name);
  // A detach deletes no object, and what a vanished Deployable left has had an approval of its own.
  const removals =
    intent === 'detach' || isGone
      ? { due: unwanted, inGrace: [] }
      : planRemovals(record.removals, {
          unwanted,
          targets: found.targets.length,
          graceMs: intent === 'delete' ? 0 : context.removalGraceMs,
          now,
          isUnsure: found.isUnsure,
        });
  const isUnsettled = found.isUnsure === true || removals.due.length < unwanted.length;
  const rollout = planRollout(record, policy, found.targets, now, isUnsettled);

  const news: EventText[] = [];
  const barred = whyBarred(record, current);
  if (barred !== before.barred)
    news.push({ type: 'Warning', reason: 'RolledBack', message: `Revision ${current} is barred: ${barred ?? ''}` });
  if (removals.held && removals.held.id !== before.held) {
    const { id, clusters } = removals.held;
    const how = `To approve: fleetwright approve ${FAMILY}:${key} ${id}`;
    const message = `The removal from ${plural(clusters.length, 'cluster')} is held. ${how} (${some(clusters)})`;
    news.push({ type: 'Warning', reason: 'RemovalHeld', message });
  }
  return { rollout, removals, news, hasNewVerdict: lastGood(record) !== before.good };
}

/** Upstream's rolling update moves new clusters, and those that its target's overrides name, at once. */
async function markQueueJumpers({ hub }: Context, { metadata }: Deployable, targets: Surveyed[]): Promise<void> {
  const target = await hub.get(Deployable.named(metadata.annotations?.[ROLLING_TARGET] ?? '', metadata.namespace));
  const named = new Set(target && specOf(target).overrides?.map(({ clusterName }) => clusterName));
  for (const cluster of targets) cluster.skipsQueue = cluster.works.length === 0 || named.has(cluster.name);
}

function jobsFor(opened: Opened, found: Survey, bundles: Bundles, { rollout, removals }: Decision): Job[] {
  const planner = new WorkPlanner(opened);
  const due = new Set(removals.due);
  const updates = found.targets.map((cluster): Job => {
    const { name, works, entries } = cluster;
    const revision = rollout.revisionFor(cluster);
    const plan: Job['plan'] = async () => {
      const bundle = revision === undefined ? undefined : await bundles.get(revision, name, entries);
      return bundle && !(bundle instanceof Problem) ? planner.plan(name, works, entries, bundle) : undefined;
    };
    return { cluster, plan };
  });
  const leavesAll = opened.intent === 'detach';
  const departures = found.unwanted
    .filter(({ name }) => due.has(name))
    .map((cluster): Job => {
      const { name, works, entries } = cluster;
      return { cluster, plan: () => Promise.resolve(planner.plan(name, works, entries, undefined, leavesAll)) };
    });
  return [...updates, ...departures];
}

function writeEvents(opened: Opened, moved: Map<string, string[]>, { removed, errors }: Written): EventText[] {
  const events = [...moved].map(([revision, names]): EventText => {
    return {
      reason: 'Deploy',
      message: `Sent revision ${revision} to ${plural(names.length, 'cluster')}: ${some(names)}`,
    };
  });
  if (removed.length > 0)
    events.push({ reason: 'Delete', message: `Withdrew from ${plural(removed.length, 'cluster')}: ${some(removed)}` });
  const [name, error] = [...errors].sort()[0] ?? [];
  const known = name ? opened.deployable.status?.targetClusters?.[name] : undefined;
  if (name && known?.phase !== 'Failed' && known?.reason !== 'offline')
    events.push({ type: 'Warning', reason: 'Deploy', message: `${name}: ${error ?? ''}` });
  return events;
}

async function keptAfter(record: DeployableRecord, bundles: Bundles, { kept }: Written): Promise<string[] | undefined> {
  if (!record.kept && kept.length === 0) return undefined;
  const bundle = await bundles.get(record.current ?? '', ANY_CLUSTER);
  const items = bundle instanceof Problem ? [] : (bundle?.items ?? []);
  const wanted = new Set(items.map(({ manifest }) => describeObject(manifest)));
  const all = [...new Set([...(record.kept ?? []), ...kept.map(describeObject)])].filter((name) => !wanted.has(name));
  return all.length > 0 ? all.slice(-MAX_KEPT) : undefined;
}

async function deliverOpened(
  context: Context,
  revisions: RevisionStore,
  ticket: Ticket,
  opened: Opened,
  { revision, hubFault }: DeliveryRequest,
): Promise<Delivery | undefined> {
  const { hub, store } = context;
  const { key, deployable, intent } = opened;
  const spec = intent === 'sync' ? specOf(deployable) : undefined;
  const placement = spec && isPlaced(spec) ? spec.placement : undefined;
  const policy = placement && policyOf(deployable);
  const bundles = new Bundles(hub, opened, (id) => revisions.read(key, id));

  const found = await survey(context, opened, placement);
  if (placement && revision) await checkRevision(bundles, revision, found.targets);
  if (policy?.isRollingUpdate) await markQueueJumpers(context, deployable, found.targets);

  // The decision is stored before it is acted on, so that a crash cannot reset a deadline or the brake's count.
  const { record, result: decision } = await editRecord(store, key, (latest) =>
    decide(context, opened, found, latest, policy),
  );
  const written = await writeWorks(context, ticket, jobsFor(opened, found, bundles, decision));
  if (written.isInterrupted) return undefined;

  const changed = new Set(written.changed);
  const moved = new Map<string, string[]>();
  for (const target of found.targets.filter(({ name }) => changed.has(name))) {
    const id = decision.rollout.revisionFor(target) ?? '';
    if (target.revisions.includes(id)) continue;
    if (!moved.has(id)) moved.set(id, []);
    moved.get(id)?.push(target.name);
  }
  const kept = await keptAfter(record, bundles, written);
  const placed = placement !== undefined || found.unwanted.length > 0;
  if (kept?.join() !== record.kept?.join() || placed !== record.placed)
    await editRecord(store, key, (latest) => Object.assign(latest, { kept, placed }));

  const { errors } = written;
  if (record.progress && policy && !policy.isRollingUpdate) {
    const tried = found.targets
      .filter((target) => !target.away && decision.rollout.revisionFor(target) === record.current)
      .map(({ name }) => name);
    const unwritten = unwrittenAfter(record.progress, policy, tried, errors, Date.now());
    if (!isDeepStrictEqual(unwritten, record.progress.unwritten))
      await editRecord(store, key, ({ current, progress }) => {
        if (progress && current === record.current) progress.unwritten = unwritten;
      });
  }

  const { summary, status } = summarise({
    ...decision,
    found,
    record: { ...record, kept },
    policy,
    written: changed,
    errors,
  });
  const events = [...decision.news, ...writeEvents(opened, moved, written)];
  await Promise.all([
    writeStatus(hub, deployable, hubFault ? { ...status, phase: 'Failed', reason: hubFault.message } : status),
    dropUnusedRevisions(store, revisions, key, record, new Set([...found.revisionsInUse, ...moved.keys()])),
    ...events.map((event) => recordEvent(hub, deployable, event)),
  ]);
  // A cluster that has never joined has no namespace yet, and its joining wakes the workflow.
  const unjoined = found.targets.filter(({ name, offlineSince }) => errors.has(name) && offlineSince === undefined);
  return {
    ...summary,
    needsRetry: errors.size > unjoined.length,
    concernsHub: decision.hasNewVerdict || (!placed && revision !== undefined),
  };
}

export interface DeliveryRequest {
  /** The revision to check before any write. Missing while the Deployable is going, or that revision is barred. */
  revision?: string;
  /** What went wrong with the objects on the hub, which the status must show too. */
  hubFault?: Fault;
}

/** Takes every managed cluster one step towards what it should have. Undefined if the Deployable has changed. */
export async function deliver(
  context: Context,
  revisions: RevisionStore,
  ticket: Ticket,
  request: DeliveryRequest,
): Promise<Delivery | Fault | undefined> {
  const opened = await reopen(context, ticket);
  return opened && reportingFaults(context, opened, () => deliverOpened(context, revisions, ticket, opened, request));
}
