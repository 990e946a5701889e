import { describeChanges } from '../../kube/diff.ts';
import type { ConfigMap } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import type { ProviderContext } from './context.ts';
import { readDesired } from './desired.ts';
import { versionNamesOf } from './fields.ts';
import { decide, readRequests, type Obstacle } from './inspect.ts';
import { FAMILY, identityOf, isCrd, isNamespace, keyOf, type Provider } from './names.ts';
import { loadRevision, readRecord } from './record.ts';
import type { RevisionInfo } from './revision.ts';
import { isSpared, leftoversOf } from './rollout.ts';

export interface PlannedChange {
  action: 'create' | 'adopt' | 'update' | 'delete' | 'keep';
  object: string;
  fields?: string[];
}

export interface ProviderPlan {
  id: string;
  from?: RevisionInfo;
  /** Missing if the inputs cannot be rendered. */
  to?: RevisionInfo;
  heldBy?: 'pause' | 'detach';
  obstacle?: Obstacle;
  changes: PlannedChange[];
  unchanged: number;
  /** CRDs whose served or storage versions change, which rules out a rollback. */
  irreversible: string[];
}

const withoutValue = (line: string): string => `${line.slice(0, line.indexOf(': '))}: (hidden)`;

const changesVersions = (before: KubeObject, after: KubeObject): boolean =>
  (['served', 'storage'] as const).some(
    (flag) => versionNamesOf(before, flag).join() !== versionNamesOf(after, flag).join(),
  );

/** How the revision that the inputs ask for, or that `instead` would, differs from the last good one. It writes nothing. */
export async function planRevision(
  context: ProviderContext,
  provider: Provider,
  instead?: ConfigMap,
): Promise<ProviderPlan> {
  const key = keyOf(provider);
  const [{ pause, isDetached }, record, desired] = await Promise.all([
    readRequests(context, key),
    readRecord(context, key),
    readDesired(context, provider, instead),
  ]);
  const plan: ProviderPlan = {
    id: `${FAMILY}:${key}`,
    from: record.good,
    heldBy: isDetached ? 'detach' : pause && 'pause',
    obstacle: (await decide(context, key, record, desired)).obstacle,
    changes: [],
    unchanged: 0,
    irreversible: [],
  };
  if (desired.problems.length > 0) return plan;

  const good = await loadRevision(context, key, record.good);
  const running = new Map(good?.objects.map((object) => [identityOf(object), object]));
  const known = new Set(record.inventory.map(identityOf));
  const confidential = new Set([...desired.confidential, ...(good?.confidential ?? [])]);
  for (const after of desired.objects) {
    const [identity, object] = [identityOf(after), describeObject(after)];
    const stored = running.get(identity);
    const before = stored ?? (await context.hub.get(after));
    if (!before) {
      plan.changes.push({ action: 'create', object });
      continue;
    }
    // A live object has defaults and others' metadata beside the manifest's fields, and those stay.
    const fields = describeChanges(before, after).filter((line) => stored ?? !line.startsWith('-'));
    if (fields.length === 0 || (!stored && isNamespace(after))) plan.unchanged++;
    else {
      const action = known.has(identity) ? 'update' : 'adopt';
      plan.changes.push({ action, object, fields: confidential.has(identity) ? fields.map(withoutValue) : fields });
    }
    if (stored && isCrd(after) && changesVersions(stored, after)) plan.irreversible.push(object);
  }
  for (const entry of leftoversOf(record.inventory, desired.objects)) {
    if (!isSpared(entry) || running.has(identityOf(entry)))
      plan.changes.push({
        action: isSpared(entry) || entry.isAdopted ? 'keep' : 'delete',
        object: describeObject(entry),
      });
  }
  return { ...plan, to: desired.info };
}
