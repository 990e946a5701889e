import type { DeployablesConfig } from '../../../activities/deployables/config.ts';
import { fingerprintOf } from '../../../activities/deployables/gate.ts';
import {
  Deployable,
  ManagedClusterSet,
  ManagedClusterSetBinding,
  Placement,
  PlacementDecision,
  PlacementRule,
  Subscription,
  type Decided,
} from '../../../activities/deployables/kinds.ts';
import * as names from '../../../activities/deployables/names.ts';
import { RECORD_GROUP } from '../../../activities/deployables/record.ts';
import { hostOf } from '../../../activities/deployables/revision.ts';
import { dependenciesOf, isPlaced, specSchema, type PlacementSpec } from '../../../activities/deployables/spec.ts';
import { decidedNames, selects } from '../../../activities/deployables/targets.ts';
import { isDetaching } from '../../../activities/shared/clusters.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { AVAILABLE, ManagedCluster, ManifestWork } from '../../../activities/shared/ocm.ts';
import { familyPauseAnnotation, PAUSED_ANNOTATION } from '../../../activities/shared/requests.ts';
import { conditionOf } from '../../../kube/conditions.ts';
import type { Kind } from '../../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../../kube/objects.ts';
import { objectKey } from '../../../kube/watch.ts';
import { trigger, type Trigger, type WatchControl } from '../trigger.ts';
import { hubObjectTrigger, recordTrigger } from './deployables-hub.ts';

/** What a Deployable refers to. */
interface References {
  placement?: PlacementSpec;
  /** Keys of its dependencies and its rolling-update target. */
  reads: string[];
  host?: string;
}

/** Which Deployables each of their inputs concerns. */
class Index {
  private readonly deployables = new Map<string, References>();
  /** By the key of a PlacementRule or PlacementDecision. */
  private readonly decisions = new Map<string, { placement: string; clusters: Set<string> }>();
  /** The Deployable of each work, by cluster. */
  private readonly works = new Map<string, Map<string, string>>();

  noteDeployable(deployable: Deployable, isDeleted: boolean): void {
    const key = names.keyOf(deployable);
    if (isDeleted || names.isGenerated(deployable)) return void this.deployables.delete(key);
    const spec = specSchema.safeParse(deployable.spec ?? {}).data;
    const target = deployable.metadata.annotations?.[names.ROLLING_TARGET];
    const read = [...(spec ? dependenciesOf(spec) : []).map(({ name }) => name), ...(target ? [target] : [])];
    this.deployables.set(key, {
      placement: spec && isPlaced(spec) ? spec.placement : undefined,
      reads: read.map((name) => `${names.namespaceOf(key)}:${name}`),
      host: hostOf(deployable),
    });
  }

  noteDecision(decision: Decided, isDeleted: boolean): string[] {
    const id = `${decision.kind}/${objectKey(decision)}`;
    const { name, namespace = '', labels } = decision.metadata;
    const placement = `${namespace}/${decision.kind === PlacementRule.kind ? name : (labels?.[names.PLACEMENT_LABEL] ?? '')}`;
    const concerned = this.placedBy(this.decisions.get(id)?.placement ?? placement);
    if (isDeleted) this.decisions.delete(id);
    else this.decisions.set(id, { placement, clusters: new Set(decidedNames(decision)) });
    return concerned;
  }

  noteWork(work: ManifestWork, isDeleted: boolean): void {
    const { name, namespace = '' } = work.metadata;
    const [key] = isDeleted ? [] : ownerOfWork(work);
    const works = this.works.get(namespace) ?? new Map<string, string>();
    if (key) this.works.set(namespace, works.set(name, key));
    else works.delete(name);
  }

  where(matches: (references: References, key: string) => boolean): string[] {
    return [...this.deployables].filter(([key, references]) => matches(references, key)).map(([key]) => key);
  }

  placedBy(placement: string): string[] {
    return this.where((references, key) => placementOf(references, key) === placement);
  }

  /** Those that read `key`, directly or through others. */
  readersOf(key: string): string[] {
    const readers = new Set([key]);
    for (const read of readers)
      for (const reader of this.where(({ reads }) => reads.includes(read))) readers.add(reader);
    return [...readers].slice(1);
  }

  concernedWith(cluster: ManagedCluster): string[] {
    const { name } = cluster.metadata;
    const deciders = new Set(
      [...this.decisions.values()].filter(({ clusters }) => clusters.has(name)).map(({ placement }) => placement),
    );
    const selecting = this.where(({ placement }, key) =>
      placement?.placementRef ? deciders.has(placementOf({ placement }, key)) : selects(placement ?? NOWHERE, cluster),
    );
    return [...new Set([...selecting, ...(this.works.get(name)?.values() ?? [])])];
  }
}

const NOWHERE = {} as PlacementSpec;

const placementOf = ({ placement }: Partial<References>, key: string): string =>
  `${names.namespaceOf(key)}/${placement?.placementRef?.name ?? '?'}`;

function ownerOfWork(work: KubeObject): string[] {
  const key = work.metadata.labels?.[names.WORK_LABEL] && names.hostingKeyOf(work);
  return key ? [key] : [];
}

function clusterInputs(cluster: ManagedCluster): unknown {
  const { labels, annotations = {} } = cluster.metadata;
  const pauses = [annotations[PAUSED_ANNOTATION], annotations[familyPauseAnnotation(names.FAMILY)]];
  return [labels, pauses, isDetaching(cluster), conditionOf(cluster, AVAILABLE)?.status];
}

function placementTriggers(index: Index, { wake }: Pick<WatchControl, 'wake'>): Trigger[] {
  const clusters = new Map<string, KubeObject>();
  const decisionTrigger = (kind: Kind<Decided>): Trigger => {
    let concerned: string[] = [];
    return trigger({
      kind,
      observe: (decision, isDeleted) => (concerned = index.noteDecision(decision, isDeleted)),
      concerns: () => concerned,
      inputs: (decision) => [isDeleting(decision), Boolean(decision.status), decidedNames(decision).sort()],
    });
  };
  return [
    trigger({
      kind: ManagedCluster,
      // A Deployable may have begun to select the cluster since its last event, and lose it with this one.
      observe({ apiVersion, kind, metadata: { name, labels } }, isDeleted) {
        const before = clusters.get(name);
        if (isDeleted) clusters.delete(name);
        else clusters.set(name, { apiVersion, kind, metadata: { name, labels } });
        if (before && (isDeleted || JSON.stringify(before.metadata.labels) !== JSON.stringify(labels)))
          for (const key of index.concernedWith(before)) wake(key);
      },
      concerns: (cluster) => index.concernedWith(cluster),
      inputs: clusterInputs,
      tracksAll: true,
    }),
    decisionTrigger(PlacementRule),
    decisionTrigger(PlacementDecision),
    trigger({
      kind: Placement,
      concerns: (placement) => index.placedBy(objectKey(placement)),
      inputs: (placement) => [isDeleting(placement), placement.status?.numberOfSelectedClusters],
    }),
    trigger({
      kind: ManagedClusterSetBinding,
      concerns: ({ metadata }) => index.where((_, key) => names.namespaceOf(key) === metadata.namespace),
      inputs: ({ spec }) => spec,
    }),
    trigger({
      kind: ManagedClusterSet,
      concerns: () => index.where(({ placement }) => placement !== undefined),
      inputs: ({ spec }) => spec?.clusterSelector,
    }),
  ];
}

export function deployableTriggers(
  dependencies: Dependencies,
  _config: DeployablesConfig,
  control: WatchControl,
): Trigger[] {
  const index = new Index();
  return [
    trigger({
      kind: Deployable,
      observe: (deployable, isDeleted) => index.noteDeployable(deployable, isDeleted),
      owns: (deployable) => (names.isGenerated(deployable) ? [] : [names.keyOf(deployable)]),
      concerns: (deployable) => index.readersOf(names.keyOf(deployable)),
      inputs: fingerprintOf,
    }),
    trigger({
      kind: ManifestWork,
      metadataOnly: true,
      observe: (work, isDeleted) => index.noteWork(work, isDeleted),
      concerns: ownerOfWork,
    }),
    trigger({
      kind: Subscription,
      metadataOnly: true,
      // One Deployable's template can be the host of others.
      wakesOnOwnWrites: true,
      concerns: (subscription) => index.where(({ host }) => host === objectKey(subscription)),
      inputs: ({ metadata }) => metadata.labels?.[names.PAUSE_LABEL],
    }),
    ...placementTriggers(index, control),
    recordTrigger(dependencies, RECORD_GROUP),
    hubObjectTrigger(dependencies, control),
  ];
}
