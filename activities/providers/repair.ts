import { recordEvent } from '../../kube/events.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { changedPaths, type Converged } from './converge.ts';
import { listed, shorten, summarise } from './findings.ts';
import { identityOf } from './names.ts';
import { UNAVAILABLE } from './readiness.ts';
import { referenceTo, STAGES, updateRecord, withEvent, type ProviderRecord } from './record.ts';
import type { RevisionInfo } from './revision.ts';
import { objectsOf, type Subject, type Unready } from './rollout.ts';
import { applyStage, stageOf, type StageResult } from './stages.ts';

const MAX_REPAIRS = 5;
const MAX_REPAIRS_PER_MINUTE = 10;

export interface Repair {
  record: ProviderRecord;
  /** `isPassing` while pods are only being replaced. */
  unready?: Unready & { isPassing: boolean };
}

function describeRepair({ before, after }: Converged): string {
  const what = before ? `restored ${listed(changedPaths(before, after), ', ', 3) || 'its bookkeeping'}` : 'made again';
  return shorten(`${describeObject(after)}: ${what}`, 300);
}

/** Answering every write of another controller would turn into a loop that loads the hub and restarts pods. */
function contest(object: KubeObject): Problem {
  const blockedBy = describeObject(object);
  return new Problem('Another writer', `${blockedBy} was changed back ${MAX_REPAIRS_PER_MINUTE} times in a minute`, {
    blockedBy,
    nextAction: "Find the other writer in the object's managedFields, and stop it or put its change in the release.",
  });
}

function noteRepairs({ context, key }: Subject, written: Converged[]): Promise<ProviderRecord> {
  const repaired = new Map(written.map(({ after }) => [identityOf(after), referenceTo(after)]));
  return updateRecord(context, key, ({ inventory, repairs }) => ({
    inventory: inventory.map((entry) => repaired.get(identityOf(entry)) ?? entry),
    repairs: written.map(describeRepair).reduce(withEvent, repairs).slice(0, MAX_REPAIRS),
  }));
}

/** Puts the good revision back wherever it has drifted. It has run before, so no stage waits for another. */
export async function repairDrift(subject: Subject, good: RevisionInfo): Promise<Repair> {
  const { context, key } = subject;
  const objects = await objectsOf(subject, good);
  const claim = { key, inventory: subject.record.inventory, adopt: context.config.adopt };
  const { repairCounts } = context;
  const countOf = (object: KubeObject): number => repairCounts.get(identityOf(object)) ?? 0;
  const contested = objects.filter((object) => countOf(object) >= MAX_REPAIRS_PER_MINUTE);
  const results: StageResult[] = [];
  for (const stage of STAGES) {
    const inStage = objects.filter((object) => stageOf(object) === stage && !contested.includes(object));
    results.push(await applyStage(context, claim, good.id, inStage));
  }

  const written = results.flatMap((result) => result.written);
  for (const { after } of written) repairCounts.set(identityOf(after), countOf(after) + 1);
  const record = written.length > 0 ? await noteRepairs(subject, written) : subject.record;
  for (const repair of written)
    await recordEvent(context.hub, repair.after, {
      type: 'Warning',
      reason: 'DriftRepaired',
      message: describeRepair(repair),
    });

  const failures = [...results.flatMap((result) => result.failures), ...contested.map(contest)];
  const waits = results.flatMap((result) => result.waits);
  const explanation = summarise([...failures, ...waits]);
  const hasFailed = failures.length > 0;
  const isPassing = !hasFailed && !waits.some(({ reason }) => reason === UNAVAILABLE);
  return { record, unready: explanation && { explanation, hasFailed, isPassing } };
}
