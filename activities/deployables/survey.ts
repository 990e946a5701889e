import { conditionOf } from '../../kube/conditions.ts';
import { isDeleting } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { holdOf, isDetaching } from '../shared/clusters.ts';
import { AVAILABLE, ManifestWork, type ManagedCluster } from '../shared/ocm.ts';
import { ANY_CLUSTER, type Bundles } from './bundles.ts';
import type { Context } from './config.ts';
import { FAMILY, hostingKeyOf, namespaceOf, plural, WORK_LABEL, workLabelOf } from './names.ts';
import type { PlacementSpec } from './spec.ts';
import type { Target } from './stages.ts';
import { readClusters, selectClusters, type Selection } from './targets.ts';
import type { WorkOwner } from './work-plan.ts';
import { clusterStanding, entriesOf, REVISION_ANNOTATION, type Entry } from './work-reading.ts';

/** The hub's etcd stores a copy for each cluster, and each pass reads them all. */
const MAX_FLEET_BYTES = 256 * 2 ** 20;

export interface Surveyed extends Target {
  works: ManifestWork[];
  entries: Entry[];
  offlineSince?: string;
  pausedUntil?: string;
}

export interface Survey extends Omit<Selection, 'clusters'> {
  targets: Surveyed[];
  /** Clusters that have works and are no longer selected. */
  unwanted: Surveyed[];
  revisionsInUse: Set<string>;
}

/** A detaching cluster's works are the import's business, and those outside `clusterSelector` nobody's. */
export function isOurs(context: Context, cluster: ManagedCluster): boolean {
  return !isDetaching(cluster) && holdOf(context, FAMILY, cluster)?.state !== 'unselected';
}

export async function listWorks({ hub }: Context, key: string, metadataOnly = false): Promise<ManifestWork[]> {
  const works = await hub.list(ManifestWork, { labelSelector: `${WORK_LABEL}=${workLabelOf(key)}`, metadataOnly });
  return works.filter((work) => hostingKeyOf(work) === key);
}

const revisionsOn = (works: ManifestWork[]): Set<string> =>
  new Set(works.flatMap((work) => (isDeleting(work) ? [] : (work.metadata.annotations?.[REVISION_ANNOTATION] ?? []))));

function describe(context: Context, cluster: ManagedCluster, works: ManifestWork[] = []): Surveyed {
  const hold = holdOf(context, FAMILY, cluster);
  const available = conditionOf(cluster, AVAILABLE);
  const entries = works.flatMap(entriesOf);
  return {
    name: cluster.metadata.name,
    labels: cluster.metadata.labels,
    away: hold ? 'paused' : available?.status === 'True' ? undefined : 'offline',
    offlineSince: available?.lastTransitionTime,
    pausedUntil: hold?.state === 'paused' ? hold.pause.until : undefined,
    revisions: [...revisionsOn(works)],
    works,
    entries,
    ...clusterStanding(works, entries),
  };
}

/** Reads where a Deployable should be and where it is. It throws rather than return a part. */
export async function survey(
  context: Context,
  { key, isAdmin }: WorkOwner,
  placement: PlacementSpec | undefined,
): Promise<Survey> {
  const { hub } = context;
  const [{ clusters, ...selection }, allWorks] = await Promise.all([
    placement ? selectClusters(hub, namespaceOf(key), placement, isAdmin) : { clusters: [] },
    listWorks(context, key),
  ]);
  const works = new Map<string, ManifestWork[]>();
  for (const work of allWorks) {
    const cluster = work.metadata.namespace ?? '';
    works.set(cluster, [...(works.get(cluster) ?? []), work]);
  }
  const selected = new Set(clusters.map(({ metadata }) => metadata.name));
  const others = await readClusters(
    hub,
    [...works.keys()].filter((name) => !selected.has(name)),
  );
  const described = (list: ManagedCluster[]): Surveyed[] =>
    list
      .filter((cluster) => isOurs(context, cluster))
      .map((cluster) => describe(context, cluster, works.get(cluster.metadata.name)))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    ...selection,
    targets: described(clusters),
    unwanted: described(others),
    revisionsInUse: revisionsOn(allWorks),
  };
}

/** Refuses a revision that is wrong for every cluster, before any write, and notes those it is wrong for alone. */
export async function checkRevision(bundles: Bundles, revision: string, targets: Surveyed[]): Promise<void> {
  const common = await bundles.get(revision, ANY_CLUSTER);
  if (common instanceof Problem) throw common;
  const total = (common?.bytes ?? 0) * targets.length;
  if (total > MAX_FLEET_BYTES) {
    const sizes = `${Math.ceil(total / 2 ** 20)} MiB, over the limit of ${MAX_FLEET_BYTES / 2 ** 20} MiB`;
    throw new Problem(
      'Deployable too large',
      `its copies for ${plural(targets.length, 'cluster')} would total ${sizes}`,
      {
        nextAction: 'Split it into several Deployables.',
      },
    );
  }
  for (const target of targets) {
    const bundle = await bundles.get(revision, target.name);
    if (bundle instanceof Problem) target.refusal = bundle.message;
  }
}
