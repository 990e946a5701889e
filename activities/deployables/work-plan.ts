import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { inDependencyOrder } from '../../kube/order.ts';
import { Problem } from '../../kube/problem.ts';
import { KEEP_ON_DETACH_LABEL, ManifestWork, type ManifestWorkSpec } from '../shared/ocm.ts';
import { MAX_WORK_BYTES, sizeOf } from '../shared/works.ts';
import { DEPLOYER, HOSTING_DEPLOYABLE, isKept, pathOf, referenceOf, WORK_LABEL, workLabelOf } from './names.ts';
import { namespaceFor, type Item } from './render.ts';
import { PARTS_ANNOTATION, REVISION_ANNOTATION, type Entry } from './work-reading.ts';
import { namespaceSlot, OWNERSHIP_ANNOTATION, partingSlot, slotFor, type Slot } from './work-slots.ts';

/** Leaves room for what a probe adds, and for the hub measuring its own encoding. */
const WORK_CAPACITY = MAX_WORK_BYTES - 4096;
/** Each manifest also brings rules and status, which count against etcd's limit. */
const MAX_MANIFESTS = 200;
const ALWAYS_THERE = ['default', 'kube-system', 'kube-public'];

/** What a cluster is to run. */
export interface Bundle {
  revision: string;
  items: Item[];
  /** The namespaces that the items need and do not bring. */
  namespaces: Slot[];
  bytes: number;
}

export interface WorkOwner {
  key: string;
  isAdmin: boolean;
}

export interface WorkPlan {
  put: { work: ManifestWork; live?: ManifestWork }[];
  remove: ManifestWork[];
  /** Objects that leave the works now, and stay on the cluster. */
  kept: KubeObject[];
}

/** Throws if an object cannot travel in a work. */
export function bundleOf({ key, isAdmin }: WorkOwner, revision: string, items: Item[]): Bundle {
  let bytes = 0;
  const namespaces = new Map<string, Slot>();
  for (const { manifest } of items) {
    const size = sizeOf(manifest);
    bytes += size;
    if (size > WORK_CAPACITY - 100) {
      const sizes = `${Math.ceil(size / 1024)} KiB, over the ${WORK_CAPACITY / 1024} KiB that fit into a ManifestWork`;
      throw new Problem('Object too large', `${describeObject(manifest)} is ${sizes}`, {
        nextAction: 'Make that object smaller.',
      });
    }
    // A tenant's account is not expected to be allowed to create namespaces.
    if (!isAdmin || ALWAYS_THERE.includes(manifest.metadata.namespace ?? 'default')) continue;
    const needed = namespaceSlot(namespaceFor(manifest, key, false));
    namespaces.set(needed.id, needed);
  }
  for (const { id } of items) namespaces.delete(id);
  const ordered = inDependencyOrder(items.map((item) => ({ ...item.manifest, item }))).flat();
  return { revision, items: ordered.map(({ item }) => item), namespaces: [...namespaces.values()], bytes };
}

/** Lays out one Deployable's works. It is made once for all of its clusters. */
export class WorkPlanner {
  private readonly baseName: string;
  private readonly labels: Record<string, string>;
  private readonly executor?: ManifestWorkSpec['executor'];

  constructor(private readonly owner: WorkOwner) {
    const { name, namespace = '' } = referenceOf(owner.key).metadata;
    const label = workLabelOf(owner.key);
    this.baseName = `deployable-${name.slice(0, 36).replace(/\W+/g, '-')}-${label.slice(0, 10)}`;
    this.labels = { [WORK_LABEL]: label, [KEEP_ON_DETACH_LABEL]: 'true' };
    if (!owner.isAdmin)
      this.executor = { subject: { type: 'ServiceAccount', serviceAccount: { namespace, name: DEPLOYER } } };
  }

  /**
   * The next writes that bring a cluster to `bundle`, or to nothing. An object stays in the work that it is in, since
   * leaving one would delete it; one that has outgrown its work is first orphaned there, and then moves.
   */
  plan(cluster: string, works: ManifestWork[], entries: Entry[], bundle?: Bundle, leavesAll = false): WorkPlan {
    const plan: WorkPlan = { put: [], remove: [], kept: [] };
    const existing = new Map(entries.map((entry) => [entry.id, entry]));
    const slots = [
      ...(bundle?.namespaces ?? []),
      ...(bundle?.items ?? []).map((item) => slotFor(item, existing.get(item.id))),
    ];
    const wanted = new Map(slots.map((slot) => [slot.id, slot]));
    const homeless = new Map(wanted);
    const parts = new Map(works.map((work) => [work.metadata.name, new Map<string, Slot>()]));
    let isWhole = slots.every(({ config }) => config);

    for (const work of works) {
      const part = parts.get(work.metadata.name) as Map<string, Slot>;
      const own = entries.filter((entry) => entry.work === work);
      const parting = (entry: Entry, mustStay: boolean): boolean => {
        const slot = partingSlot(entry, mustStay);
        if (slot) part.set(slot.id, slot);
        if (slot) isWhole = false;
        return slot !== undefined;
      };
      for (const entry of own.filter(({ id }) => !wanted.has(id))) {
        const wasAskedFor = entry.config?.feedbackRules !== undefined;
        if (!parting(entry, leavesAll) && wasAskedFor && isKept(entry.manifest)) plan.kept.push(entry.manifest);
      }
      const staying = own.flatMap((entry) => {
        const slot = homeless.get(entry.id);
        return slot ? { entry, slot } : [];
      });
      let used = sizeOfPart(part) + staying.reduce((sum, { slot }) => sum + slot.size, 0);
      const growth = ({ entry, slot }: (typeof staying)[number]): number => slot.size - sizeOf(entry.manifest);
      for (const next of used > WORK_CAPACITY ? staying.toSorted((a, b) => growth(b) - growth(a)) : staying) {
        if (used <= WORK_CAPACITY) part.set(next.slot.id, next.slot);
        else if (parting(next.entry, true)) used -= growth(next);
        else used -= next.slot.size;
        if (part.has(next.slot.id)) homeless.delete(next.slot.id);
      }
    }

    for (const slot of homeless.values()) {
      for (let index = 0; ; index++) {
        const name = index === 0 ? this.baseName : `${this.baseName}-${index}`;
        const part = parts.get(name) ?? new Map<string, Slot>();
        if (part.size >= MAX_MANIFESTS || sizeOfPart(part) + slot.size > WORK_CAPACITY) continue;
        parts.set(name, part.set(slot.id, slot));
        break;
      }
    }

    const count = [...parts.values()].filter((part) => part.size > 0).length;
    const order = new Map(slots.map((slot, index) => [slot.id, slot.config ? index : slots.length + index]));
    for (const [name, part] of parts) {
      const live = works.find((work) => work.metadata.name === name);
      if (live && isDeleting(live)) continue;
      if (part.size === 0) {
        if (live) plan.remove.push(live);
        continue;
      }
      // Lookups have no config and go last, so that each config has the index of its manifest.
      const sorted = [...part.values()].sort((a, b) => (order.get(a.id) ?? -1) - (order.get(b.id) ?? -1));
      const changesHands = sorted.some(({ id, isOrphaned }) => isOrphaned !== (existing.get(id)?.isOrphaned ?? true));
      const { annotations: before = {}, generation = 0 } = live?.metadata ?? {};
      const annotations = Object.entries({
        [HOSTING_DEPLOYABLE]: pathOf(this.owner.key),
        [REVISION_ANNOTATION]: bundle?.revision ?? before[REVISION_ANNOTATION],
        [PARTS_ANNOTATION]: isWhole ? String(count) : undefined,
        [OWNERSHIP_ANNOTATION]: changesHands ? String(generation + 1) : before[OWNERSHIP_ANNOTATION],
      }).filter((pair): pair is [string, string] => pair[1] !== undefined);
      const metadata = { labels: this.labels, annotations: Object.fromEntries(annotations) };
      plan.put.push({ work: { ...ManifestWork.named(name, cluster, metadata), spec: this.specOf(sorted) }, live });
    }
    return plan;
  }

  private specOf(slots: Slot[]): ManifestWorkSpec {
    const orphaningRules = slots.flatMap(({ config, isOrphaned }) => (isOrphaned && config?.resourceIdentifier) || []);
    const deleteOption: ManifestWorkSpec['deleteOption'] = slots.every(({ isOrphaned }) => isOrphaned)
      ? { propagationPolicy: 'Orphan' }
      : orphaningRules.length > 0
        ? { propagationPolicy: 'SelectivelyOrphan', selectivelyOrphans: { orphaningRules } }
        : { propagationPolicy: 'Foreground' };
    return {
      workload: { manifests: slots.map(({ manifest }) => manifest) },
      manifestConfigs: slots.flatMap(({ config }) => config ?? []),
      deleteOption,
      ...(this.executor && { executor: this.executor }),
    };
  }
}

function sizeOfPart(part: Map<string, Slot>): number {
  let total = 0;
  for (const { size } of part.values()) total += size;
  return total;
}
