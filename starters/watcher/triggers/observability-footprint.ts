import { agentReportOf, reportedConditions } from '../../../activities/observability/agent-status.ts';
import { ownConfigOf } from '../../../activities/observability/deployment-config.ts';
import { dependsOnDefinition, isSettingsBinding } from '../../../activities/observability/global.ts';
import { coversWholeFleet } from '../../../activities/observability/intent.ts';
import { ObservabilityAddon, type AddOn } from '../../../activities/observability/kinds.ts';
import {
  ADDON_NAME,
  GLOBAL_KEY,
  HUB_KEY,
  HUB_NAMESPACE,
  SETTINGS_BINDING_SUFFIX,
} from '../../../activities/observability/names.ts';
import { TAKEN_FROM_ANNOTATION } from '../../../activities/observability/other-writers.ts';
import { isOurs, isOwned, OWNED_SELECTOR } from '../../../activities/observability/ownership.ts';
import { ADDON_REQUESTS_SELECTOR } from '../../../activities/observability/place.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import {
  CLUSTER_NAME_LABEL,
  ManagedCluster,
  ManagedClusterAddOn,
  ManifestWork,
} from '../../../activities/shared/ocm.ts';
import { applyFailureOf } from '../../../activities/shared/works.ts';
import { conditionOf } from '../../../kube/conditions.ts';
import { CertificateSigningRequest, ClusterRoleBinding, RoleBinding } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { objectKey } from '../../../kube/watch.ts';
import { trigger, type Trigger, type WatchControl } from '../trigger.ts';

export const keyOfNamespace = (namespace = ''): string => (namespace === HUB_NAMESPACE ? HUB_KEY : namespace);

function keyOf({ metadata: { name, namespace } }: KubeObject): string {
  if (namespace) return keyOfNamespace(namespace);
  return name.endsWith(SETTINGS_BINDING_SUFFIX)
    ? keyOfNamespace(name.slice(0, -SETTINGS_BINDING_SUFFIX.length))
    : HUB_KEY;
}

const lifeOf = ({ metadata: { labels, deletionTimestamp, finalizers } }: KubeObject): unknown[] => [
  labels,
  deletionTimestamp && finalizers,
];

/** What is placed for a cluster, and what its agents answer. */
export function footprintTriggers(dependencies: Dependencies, control: WatchControl): Trigger[] {
  const mayBeInScope = coversWholeFleet(dependencies) ? isOwned : isOurs;
  const existing = new Set([HUB_KEY]);

  /** The global objects wait for the last object that `counts`. */
  const wakeAfterLast = (counts: (object: KubeObject) => boolean): Trigger['observe'] => {
    const left = new Set<string>();
    return (object, isDeleted) => {
      if (!isDeleted && counts(object)) left.add(objectKey(object));
      else if (left.delete(objectKey(object)) && left.size === 0) control.wake(GLOBAL_KEY);
    };
  };

  /** An object once seen without its cluster starts a workflow by itself, which is how stale ones are swept. */
  const placed = (definition: Trigger): Trigger => {
    const orphans = new Set<string>();
    return {
      ...definition,
      concerns: (object) => [keyOf(object)],
      owns: (object) => (orphans.has(objectKey(object)) ? [keyOf(object)] : []),
      observe(object, isDeleted) {
        if (isDeleted) orphans.delete(objectKey(object));
        else if (!existing.has(keyOf(object)) && mayBeInScope(object)) orphans.add(objectKey(object));
        definition.observe?.(object, isDeleted);
      },
    };
  };

  const labelSelector = OWNED_SELECTOR;
  return [
    trigger({
      kind: ManagedCluster,
      observe: ({ metadata: { name } }, isDeleted) => (isDeleted ? existing.delete(name) : existing.add(name)),
    }),
    trigger({
      kind: CertificateSigningRequest,
      labelSelector: ADDON_REQUESTS_SELECTOR,
      concerns: ({ metadata, status }) => (status?.certificate ? [] : [metadata.labels?.[CLUSTER_NAME_LABEL] ?? '']),
      inputs: ({ status }) => Boolean(status?.certificate),
    }),
    ...[
      trigger({
        kind: ManifestWork,
        labelSelector,
        listsMetadataOnly: true,
        inputs: (work) => [
          lifeOf(work),
          work.metadata.generation,
          work.metadata.annotations,
          conditionOf(work, 'Applied')?.status,
          applyFailureOf(work),
        ],
        observe: wakeAfterLast(() => true),
      }),
      trigger({
        kind: ObservabilityAddon,
        labelSelector,
        inputs: (resource) => [
          lifeOf(resource),
          agentReportOf(resource),
          reportedConditions(resource).map(({ lastTransitionTime, ...condition }) => condition),
        ],
      }),
      trigger<AddOn>({
        kind: ManagedClusterAddOn,
        fieldSelector: `metadata.name=${ADDON_NAME}`,
        inputs: (addOn) => [
          lifeOf(addOn),
          ownConfigOf(addOn),
          addOn.metadata.annotations?.[TAKEN_FROM_ANNOTATION],
          Boolean(addOn.status?.registrations?.length),
        ],
        observe: wakeAfterLast(dependsOnDefinition),
      }),
      trigger({ kind: RoleBinding, labelSelector, metadataOnly: true }),
      trigger({
        kind: ClusterRoleBinding,
        labelSelector,
        metadataOnly: true,
        observe: wakeAfterLast(isSettingsBinding),
      }),
    ].map(placed),
  ];
}
