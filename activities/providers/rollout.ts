import PQueue from 'p-queue';
import { editMetadata } from '../../kube/edit.ts';
import { describeObject, timestamp, type KubeObject } from '../../kube/objects.ts';
import { inDependencyOrder } from '../../kube/order.ts';
import { Problem } from '../../kube/problem.ts';
import type { Explanation } from '../../workflows/steps.ts';
import type { ProviderContext } from './context.ts';
import { droppedStoredVersions, versionNamesOf } from './fields.ts';
import { listed, shorten, summarise } from './findings.ts';
import { identityOf, isCrd, isNamespace, OWNER_LABEL } from './names.ts';
import { CONCURRENCY, listOwned, mayAdopt } from './ownership.ts';
import {
  describeRevision,
  dropUnusedRevisions,
  loadRevision,
  referenceTo,
  saveRevision,
  STAGES,
  updateRecord,
  withEvent,
  type InventoryEntry,
  type ProviderRecord,
  type Rollout,
  type Stage,
} from './record.ts';
import type { Desired, RevisionInfo } from './revision.ts';
import { applyStage, stageOf } from './stages.ts';

const MAX_BARRED = 64;
const MAX_WHY_LENGTH = 600;

/** A provider whose record was just read, and is not paused. */
export interface Subject {
  context: ProviderContext;
  key: string;
  record: ProviderRecord;
}

export interface Unready {
  explanation: Explanation;
  /** A request failed, so no watch event will say when to try again. */
  hasFailed: boolean;
}

export interface StageVerdict {
  unready?: Unready & { deadline: number };
}

/** Deleting one of these would delete users' objects with it. */
export const isSpared = (object: KubeObject): boolean => isCrd(object) || isNamespace(object);

/** What the inventory has that `objects` do not. */
export function leftoversOf<Entry extends KubeObject>(inventory: Entry[], objects: KubeObject[]): Entry[] {
  const wanted = new Set(objects.map(identityOf));
  return inventory.filter((entry) => !wanted.has(identityOf(entry)));
}

export async function objectsOf({ context, key }: Subject, info: RevisionInfo): Promise<KubeObject[]> {
  const contents = await loadRevision(context, key, info);
  if (contents) return contents.objects;
  throw new Problem('Stored state unreadable', `the objects of revision ${info.id} are no longer stored`, {
    nextAction: 'Load a valid release.',
  });
}

/** What a revision adds to the inventory. */
function newEntries({ context, key, record }: Subject, { objects, unserved }: Desired): Promise<InventoryEntry[]> {
  return new PQueue({ concurrency: CONCURRENCY }).addAll(
    leftoversOf(objects, record.inventory).map((object) => async () => {
      const needsLook = mayAdopt(context.config, object) && !isSpared(object) && !unserved.has(object);
      const live = needsLook ? await context.hub.get(object) : undefined;
      const isAdopted = live !== undefined && live.metadata.labels?.[OWNER_LABEL] !== key;
      return { ...referenceTo(object), ...(isAdopted && { isAdopted }) };
    }),
  );
}

/** The inventory is stored before anything in it is made, so that no crash can leave an object unaccounted for. */
export async function beginRollout(subject: Subject, desired: Desired): Promise<ProviderRecord> {
  const { context, key } = subject;
  const { info, objects, confidential } = desired;
  const entries = await newEntries(subject, desired);
  await saveRevision(context, key, info.id, { objects, confidential });
  return updateRecord(context, key, ({ inventory, history, rollout }) => ({
    rollout: rollout?.id === info.id ? { ...rollout, ...info } : info,
    inventory: [...inventory, ...leftoversOf(entries, inventory)],
    history: rollout?.id === info.id ? history : withEvent(history, `${describeRevision(info)} started`),
  }));
}

/** The clocks after a stage has run. One starts when it is first needed, so an earlier pause or outage costs no time. */
export function clocksAfter(
  { waiting, setback }: Pick<Rollout, 'waiting' | 'setback'>,
  stage: Stage,
  result: 'ready' | 'waits' | 'failed',
  now: number,
): Pick<Rollout, 'waiting' | 'setback'> {
  const started = { stage, since: timestamp(now + 999) };
  const otherSetback = setback?.stage === stage ? undefined : setback;
  if (result === 'ready') return { waiting, setback: otherSetback };
  const furthest = waiting && STAGES.indexOf(waiting.stage) >= STAGES.indexOf(stage) ? waiting : started;
  if (result === 'waits' && furthest.stage === stage) return { waiting: furthest, setback: otherSetback };
  // This says nothing of what the furthest stage waits for, which may have become ready long ago.
  return { waiting: furthest, setback: setback?.stage === stage ? setback : started };
}

export async function runStage(subject: Subject, rollout: Rollout, stage: Stage): Promise<StageVerdict> {
  const { context, key, record } = subject;
  const objects = (await objectsOf(subject, rollout)).filter((object) => stageOf(object) === stage);
  const claim = { key, inventory: record.inventory, adopt: context.config.adopt };
  const { failures, waits } = await applyStage(context, claim, rollout.id, objects);
  const explanation = summarise([...failures, ...waits]);
  const hasFailed = failures.length > 0;
  const { waiting, setback } = clocksAfter(
    rollout,
    stage,
    hasFailed ? 'failed' : explanation ? 'waits' : 'ready',
    Date.now(),
  );
  if (waiting !== rollout.waiting || setback !== rollout.setback) {
    await updateRecord(context, key, (current) =>
      current.rollout?.id === rollout.id ? { rollout: { ...current.rollout, waiting, setback } } : {},
    );
  }
  const clock = setback?.stage === stage ? setback : waiting;
  if (!explanation || !clock) return {};
  return { unready: { explanation, hasFailed, deadline: Date.parse(clock.since) + context.config.readyTimeout } };
}

/** Deletes what the revision no longer has, and records it as the good one. */
export async function finishRollout(subject: Subject, rollout: Rollout): Promise<ProviderRecord> {
  const { context, key, record } = subject;
  const { hub } = context;
  const objects = await objectsOf(subject, rollout);
  const leftovers = leftoversOf(record.inventory, objects);
  const owned = await listOwned(hub, key, [...objects, ...leftovers]);
  const remaining = leftovers.flatMap((entry) => owned.get(identityOf(entry)) ?? []);
  const adopted = new Set(leftovers.filter(({ isAdopted }) => isAdopted).map(identityOf));
  for (const live of remaining)
    if (adopted.has(identityOf(live))) await editMetadata(hub, live, { labels: { [OWNER_LABEL]: null } });
  const obsolete = remaining.filter((live) => !isSpared(live) && !adopted.has(identityOf(live)));
  for (const group of inDependencyOrder(obsolete).reverse()) await Promise.all(group.map((live) => hub.delete(live)));

  const { id, version, contract } = rollout;
  const installed = objects.map((object) => owned.get(identityOf(object)) ?? object);
  const event = `${describeRevision(rollout)} ${rollout.isRollback ? 'restored' : 'ready'}`;
  const finished = await updateRecord(context, key, (current) =>
    current.rollout?.id !== id
      ? {}
      : {
          good: { id, version, contract },
          rollout: undefined,
          inventory: [...installed, ...remaining.filter(isSpared)].map(referenceTo),
          history: withEvent(current.history, obsolete.length > 0 ? `${event}; ${obsolete.length} pruned` : event),
        },
  );
  await dropUnusedRevisions(context, key, finished);
  return finished;
}

const versionsOf = (crd: KubeObject): string =>
  `served ${versionNamesOf(crd, 'served').join('+')}, stored ${versionNamesOf(crd, 'storage').join()}`;

/** Compares with the live CRDs, which also show what an earlier failed revision changed. */
async function whyNoRollback({ context, key, record }: Subject, rollout: Rollout): Promise<string | undefined> {
  if (rollout.id === record.good?.id) return 'it is itself the last good revision';
  const good = await loadRevision(context, key, record.good);
  if (!good) return 'there is no earlier good revision';
  const changes = await Promise.all(
    good.objects.filter(isCrd).map(async (crd) => {
      const live = await context.hub.get(crd);
      const isSame = !live || (versionsOf(live) === versionsOf(crd) && droppedStoredVersions(crd, live).length === 0);
      return isSame ? [] : [`${describeObject(crd)} went from ${versionsOf(crd)} to ${versionsOf(live)}`];
    }),
  );
  if (changes.flat().length === 0) return undefined;
  return `the older controller could not convert the stored objects: ${listed(changes.flat(), '; ', 2)}`;
}

/** At the deadline: bars the revision and turns back to the last good one, or else holds and records why. */
export async function failRollout(subject: Subject, rollout: Rollout, why: string): Promise<ProviderRecord> {
  const refusal = await whyNoRollback(subject, rollout);
  const { id, version } = rollout;
  return updateRecord(subject.context, subject.key, ({ rollout: current, good, barred, history }) => {
    if (current?.id !== id) return {};
    const noted = withEvent(history, `${describeRevision(rollout)} missed its deadline`);
    if (refusal || !good) return { rollout: { ...current, heldBecause: shorten(refusal ?? '', 1000) }, history: noted };
    return {
      rollout: { ...good, isRollback: true },
      barred: [{ id, version, why: shorten(why, MAX_WHY_LENGTH) }, ...barred].slice(0, MAX_BARRED),
      history: noted,
    };
  });
}
