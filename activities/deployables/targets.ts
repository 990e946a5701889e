import type { KubeClient } from '../../kube/client.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { matchesSelector, type LabelSelector } from '../../kube/selectors.ts';
import { some } from '../../kube/text.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import {
  ManagedClusterSet,
  ManagedClusterSetBinding,
  Placement,
  PlacementDecision,
  PlacementRule,
  type Decided,
} from './kinds.ts';
import { CLUSTER_SET_LABEL, PLACEMENT_LABEL } from './names.ts';
import { invalid, type PlacementSpec } from './spec.ts';

/** Up to this many clusters are read one by one, so that a small Deployable costs the same in any fleet. */
const FEW_CLUSTERS = 16;

export interface Selection {
  clusters: ManagedCluster[];
  /** The placement is between two writes, so a cluster that is missing may still be wanted. */
  isUnsure?: boolean;
  /** Why some clusters that the placement asks for are out of reach. */
  refusal?: Problem;
}

export const decidedNames = ({ status }: Decided): string[] =>
  (status?.decisions ?? []).flatMap(({ clusterName }) => clusterName ?? []);

/** Upstream matches `clusters` against the label `name`. A cluster without that label answers to its own name. */
export function selects({ clusters, clusterSelector }: PlacementSpec, { metadata }: KubeObject): boolean {
  if (clusters?.length) return clusters.some(({ name }) => name === (metadata.labels?.name ?? metadata.name));
  return clusterSelector !== undefined && matchesSelector(clusterSelector, metadata.labels);
}

export async function readClusters(hub: KubeClient, names: string[]): Promise<ManagedCluster[]> {
  const wanted = new Set(names);
  if (wanted.size > FEW_CLUSTERS)
    return (await hub.list(ManagedCluster)).filter(({ metadata }) => wanted.has(metadata.name));
  const found = await Promise.all([...wanted].map((name) => hub.get(ManagedCluster.named(name))));
  return found.filter((cluster) => cluster !== undefined);
}

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string | undefined {
  const terms = matchExpressions.map(({ key, operator, values }) =>
    values?.length
      ? `${key} ${operator.toLowerCase()} (${values.join()})`
      : `${operator === 'Exists' ? '' : '!'}${key}`,
  );
  return [...Object.entries(matchLabels).map((pair) => pair.join('=')), ...terms].join() || undefined;
}

async function decided(
  hub: KubeClient,
  namespace: string,
  { kind, name, namespace: elsewhere }: NonNullable<PlacementSpec['placementRef']>,
): Promise<Selection> {
  const type = [PlacementRule, Placement].find((known) => known.kind === (kind || PlacementRule.kind));
  if (!type) throw invalid(`placementRef.kind must be PlacementRule or Placement, not ${kind?.slice(0, 63) ?? ''}`);
  if (elsewhere && elsewhere !== namespace) throw invalid('placementRef names another namespace');
  const reference: KubeObject = type.named(name, namespace);
  const unusable = (reason: string, fault: string): Problem =>
    new Problem(reason, `${describeObject(reference)} ${fault}; every cluster keeps what it has`, {
      blockedBy: describeObject(reference),
      nextAction: 'Check placementRef, and that the placement controller is running.',
    });

  const placement: (Placement & Decided) | undefined = await hub.get(reference);
  if (!placement || isDeleting(placement)) throw unusable('Placement missing', 'does not exist');
  const decisions =
    type === Placement
      ? await hub.list(PlacementDecision, { namespace, labelSelector: `${PLACEMENT_LABEL}=${name}` })
      : [placement];
  const expected = placement.status?.numberOfSelectedClusters;
  if (expected === undefined && !decisions.some(({ status }) => status))
    throw unusable('Placement undecided', 'has no decision yet');
  const names = new Set(decisions.flatMap(decidedNames));
  return { clusters: await readClusters(hub, [...names]), isUnsure: names.size < (expected ?? 0) };
}

async function placed(hub: KubeClient, namespace: string, placement: PlacementSpec): Promise<Selection> {
  const { placementRef, clusters: listed = [], clusterSelector } = placement;
  if (placementRef) return decided(hub, namespace, placementRef);
  if (listed.length === 0) {
    const labelSelector = selectorText(clusterSelector ?? {});
    return { clusters: clusterSelector ? await hub.list(ManagedCluster, { labelSelector }) : [] };
  }
  const names = listed.map(({ name }) => name).filter(Boolean);
  const found = await Promise.all(
    names.length > FEW_CLUSTERS
      ? [hub.list(ManagedCluster)]
      : [hub.list(ManagedCluster, { labelSelector: `name in (${names.join()})` }), readClusters(hub, names)],
  );
  const distinct = new Map(found.flat().map((cluster) => [cluster.metadata.name, cluster]));
  return { clusters: [...distinct.values()].filter((cluster) => selects(placement, cluster)) };
}

/** The selectors of the cluster sets that are bound to a namespace. */
async function boundSets(hub: KubeClient, namespace: string): Promise<LabelSelector[]> {
  const names = (await hub.list(ManagedClusterSetBinding, { namespace })).flatMap(({ spec }) => spec?.clusterSet ?? []);
  const sets = await Promise.all(names.map((name) => hub.get(ManagedClusterSet.named(name))));
  return sets.flatMap((set) => {
    if (!set) return [];
    const { selectorType, labelSelector } = set.spec?.clusterSelector ?? {};
    if (selectorType === 'LabelSelector') return labelSelector ?? [];
    return { matchLabels: { [CLUSTER_SET_LABEL]: set.metadata.name } };
  });
}

/** The clusters that a placement names and that its namespace may reach. Any failed read throws. */
export async function selectClusters(
  hub: KubeClient,
  namespace: string,
  placement: PlacementSpec,
  isAdmin: boolean,
): Promise<Selection> {
  if (isAdmin) return placed(hub, namespace, placement);
  const [selection, sets] = await Promise.all([placed(hub, namespace, placement), boundSets(hub, namespace)]);
  const isBound = ({ metadata }: ManagedCluster): boolean => sets.some((set) => matchesSelector(set, metadata.labels));
  const clusters = selection.clusters.filter(isBound);
  const unbound = selection.clusters.filter((cluster) => !isBound(cluster)).map(({ metadata }) => metadata.name);
  // A selector means "those of mine that match", and must not reveal the names of others.
  const isByName = Boolean(placement.placementRef ?? placement.clusters?.length);
  if (unbound.length === 0 || (!isByName && clusters.length > 0)) return { ...selection, clusters };
  const refusal = new Problem(
    'Cluster set not bound',
    `no ManagedClusterSetBinding in namespace ${namespace} covers ${isByName ? some(unbound) : 'the selected clusters'}`,
    { nextAction: `Bind their ManagedClusterSet to ${namespace}, or add it to deployables.adminNamespaces.` },
  );
  return { ...selection, clusters, refusal };
}
