import { describeChanges } from '../../kube/diff.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { planRemovals } from './brake.ts';
import { Bundles } from './bundles.ts';
import type { Context } from './config.ts';
import { isAdminKey } from './gate.ts';
import { isMarkedBy, syncObject } from './hub-object.ts';
import { readInventory } from './inventory.ts';
import type { Deployable } from './kinds.ts';
import { CONTENT_ANNOTATION, FAMILY, HUB, idOf, isKept, isLocal, keyOf } from './names.ts';
import { policyOf, type Stage } from './policy.ts';
import { emptyRecord, readRecord, whyBarred } from './record.ts';
import { render, withoutOwnership } from './render.ts';
import { revisionIdOf, snapshot, type ReadDeployable, type Revision } from './revision.ts';
import { isPlaced, specOf } from './spec.ts';
import { stagesOf } from './stages.ts';
import { checkRevision, survey, type Surveyed } from './survey.ts';
import type { Bundle, WorkOwner } from './work-plan.ts';
import { isLookup } from './work-reading.ts';

export interface ObjectChange {
  action: 'create' | 'update' | 'delete' | 'keep';
  object: string;
  fields?: string[];
}

export interface Preview {
  id: string;
  revision?: string;
  targets: string[];
  stages: (Stage & { clusters: string[] })[];
  /** What changes on the hub. */
  hub: ObjectChange[];
  /** Clusters that get the same changes are listed together. */
  changes: { clusters: string[]; objects: ObjectChange[] }[];
  removals: { clusters: string[]; objects: ObjectChange[]; needsApproval: boolean };
  problems: string[];
}

const dropped = (object: KubeObject, isOurs = true): ObjectChange => ({
  action: isKept(object) || !isOurs ? 'keep' : 'delete',
  object: describeObject(object),
});

async function previewHub(
  context: Context,
  owner: WorkOwner,
  revision: Revision | undefined,
  preview: Preview,
): Promise<void> {
  const { hub, store } = context;
  const { items, problems } = revision
    ? await render(hub, revision, { ...owner, cluster: HUB })
    : { items: [], problems: [] };
  preview.problems.push(...problems.map(({ message }) => message));
  for (const item of items) {
    try {
      const { change, before, object } = await syncObject(hub, owner.key, item, true);
      const name = describeObject(item.manifest);
      if (change === 'created') preview.hub.push({ action: 'create', object: name });
      else if (before && change === 'configured')
        preview.hub.push({ action: 'update', object: name, fields: describeChanges(before, object) });
    } catch (error) {
      preview.problems.push(asProblem(error).message);
    }
  }
  const wanted = new Set(items.map(({ id }) => id));
  for (const entry of problems.length > 0 ? [] : await readInventory(store, owner.key)) {
    const live = wanted.has(idOf(entry)) ? undefined : await hub.get(entry);
    if (live) preview.hub.push(dropped(live, isMarkedBy(owner.key, live)));
  }
}

function content(manifest: KubeObject): KubeObject {
  const plain = withoutOwnership(manifest);
  Reflect.deleteProperty(plain.metadata.annotations ?? {}, CONTENT_ANNOTATION);
  return plain;
}

function clusterChanges({ entries }: Surveyed, bundle?: Bundle): ObjectChange[] {
  const asked = entries.filter((entry) => !isLookup(entry) && entry.config?.feedbackRules);
  const before = new Map(asked.map((entry) => [entry.id, entry]));
  const changes = (bundle?.items ?? []).flatMap(({ id, manifest }): ObjectChange[] => {
    const old = before.get(id)?.manifest;
    before.delete(id);
    const object = describeObject(manifest);
    if (!old) return [{ action: 'create', object }];
    const fields = describeChanges(content(old), content(manifest));
    return fields.length > 0 ? [{ action: 'update', object, fields }] : [];
  });
  return [...changes, ...[...before.values()].map(({ manifest, isOrphaned }) => dropped(manifest, !isOrphaned))];
}

/** What would come of `deployable`, or with `isRemoval` of deleting it. Only reads and dry runs reach the hub. */
export async function previewOf(
  context: Context,
  deployable: Deployable,
  read: ReadDeployable,
  isRemoval = false,
): Promise<Preview> {
  const key = keyOf(deployable);
  const owner = { key, isAdmin: isAdminKey(context, key) };
  const removals: Preview['removals'] = { clusters: [], objects: [], needsApproval: false };
  const preview: Preview = {
    id: `${FAMILY}:${key}`,
    targets: [],
    stages: [],
    hub: [],
    changes: [],
    removals,
    problems: [],
  };
  const spec = isRemoval ? undefined : specOf(deployable);
  if (spec && !spec.template) return preview;
  const placement = spec && isPlaced(spec) ? spec.placement : undefined;
  const policy = placement && policyOf(deployable);
  const revision = spec && (placement || isLocal(deployable)) ? await snapshot(deployable, read) : undefined;
  const id = (preview.revision = revision && revisionIdOf(revision));
  const [found, record = emptyRecord()] = await Promise.all([
    survey(context, owner, placement),
    readRecord(context.store, key),
    previewHub(context, owner, isLocal(deployable) ? revision : undefined, preview),
  ]);

  const barred = whyBarred(record, id);
  if (barred) preview.problems.push(`revision ${id ?? ''} is barred: ${barred}`);
  if (found.refusal) preview.problems.push(found.refusal.message);
  const namesOf = (clusters: Surveyed[]): string[] => clusters.map(({ name }) => name);
  preview.targets = namesOf(found.targets);
  if (policy)
    preview.stages = stagesOf(policy, found.targets).map(({ stage, members }) => ({
      ...stage,
      clusters: namesOf(members),
    }));

  const bundles = new Bundles(context.hub, owner, () => Promise.resolve(revision));
  if (id && placement) await checkRevision(bundles, id, found.targets);
  const groups = new Map<string, Preview['changes'][number]>();
  for (const target of found.targets) {
    const bundle = await bundles.get(id ?? '', target.name, target.entries);
    if (bundle instanceof Problem) preview.problems.push(`${target.name}: ${bundle.message}`);
    const objects = bundle instanceof Problem ? [] : clusterChanges(target, bundle);
    if (objects.length === 0) continue;
    const group = groups.get(JSON.stringify(objects)) ?? { clusters: [], objects };
    groups.set(JSON.stringify(objects), group);
    group.clusters.push(target.name);
  }
  preview.changes = [...groups.values()];

  const unwanted = found.unwanted.filter(({ works }) => !works.every(isDeleting));
  removals.clusters = namesOf(unwanted);
  const objects = unwanted.flatMap((cluster) => clusterChanges(cluster));
  removals.objects = [...new Map(objects.map((change) => [`${change.action} ${change.object}`, change])).values()];
  const request = { unwanted: removals.clusters, targets: found.targets.length, graceMs: 0, now: Date.now() };
  removals.needsApproval = planRemovals(record.removals, request).held !== undefined;
  return preview;
}
