import { agentReportOf, reportedConditions } from '../../../activities/observability/agent-status.ts';
import type { ObservabilityConfig } from '../../../activities/observability/config.ts';
import { ownConfigOf } from '../../../activities/observability/deployment-config.ts';
import { LEGACY_ROLES } from '../../../activities/observability/global.ts';
import { coversWholeFleet, exclusionOf } from '../../../activities/observability/intent.ts';
import { AddOnDeploymentConfig, ObservabilityAddon, type AddOn } from '../../../activities/observability/kinds.ts';
import { flavourOf } from '../../../activities/observability/manifests.ts';
import { parseRegistries } from '../../../activities/observability/mirrors.ts';
import { ADDON_NAME, DEFAULT_CONFIG_RECORD, FAMILY, GLOBAL_KEY, HUB_KEY, HUB_NAMESPACE, MANUAL_INSTALL_ANNOTATION, OPT_OUT_ANNOTATION, REGISTRIES_ANNOTATION, SETTINGS_BINDING_SUFFIX } from '../../../activities/observability/names.ts';
import { TAKEN_FROM_ANNOTATION } from '../../../activities/observability/other-writers.ts';
import { isHubItself, isOurs, isOwned, OWNED_SELECTOR } from '../../../activities/observability/ownership.ts';
import { ADDON_REQUESTS_SELECTOR } from '../../../activities/observability/place.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { CLUSTER_NAME_LABEL, ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../../../activities/shared/ocm.ts';
import { DETACH_ANNOTATION, familyPauseAnnotation, PAUSED_ANNOTATION } from '../../../activities/shared/requests.ts';
import { STATE_GROUP_LABEL, stateKeyOf } from '../../../activities/shared/state-store.ts';
import { applyFailureOf } from '../../../activities/shared/works.ts';
import { conditionOf } from '../../../kube/conditions.ts';
import { CertificateSigningRequest, ClusterRoleBinding, Namespace, Role, RoleBinding, Secret } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { matchesSelector } from '../../../kube/selectors.ts';
import { objectKey } from '../../../kube/watch.ts';
import { trigger, type Trigger, type WatchControl } from '../trigger.ts';
import { clusterTrigger, storedRequestsTrigger } from './clusters.ts';
import { hubWideTriggers } from './observability-inputs.ts';
import { UserIndex } from './observability-users.ts';

const PAUSES = [PAUSED_ANNOTATION, familyPauseAnnotation(FAMILY)];
const CLUSTER_ANNOTATIONS = [...PAUSES, DETACH_ANNOTATION, OPT_OUT_ANNOTATION, MANUAL_INSTALL_ANNOTATION, REGISTRIES_ANNOTATION];

const keyOfNamespace = (namespace = ''): string => (namespace === HUB_NAMESPACE ? HUB_KEY : namespace);
const keysOf = ({ metadata }: KubeObject): string[] => [keyOfNamespace(metadata.namespace)];
const annotationsOf = ({ metadata }: KubeObject, names: string[]): unknown[] => names.map((name) => metadata.annotations?.[name]);
const lifeOf = ({ metadata: { labels, deletionTimestamp, finalizers } }: KubeObject): unknown[] => [labels, deletionTimestamp && finalizers];

function pullSecretOf(cluster: ManagedCluster): string | undefined {
  try {
    return parseRegistries(cluster).pullSecret?.replace('.', '/');
  } catch {
    return undefined; // The cluster's workflow reports it.
  }
}

/** The clusters, and the inputs that only some of them use. */
function clusterTriggers(dependencies: Dependencies, control: WatchControl): Trigger[] {
  const isSelected = ({ metadata }: KubeObject): boolean => matchesSelector(dependencies.clusterSelector, metadata.labels);
  const served = new Set([HUB_KEY]);
  const withLegacyRole = new Set<string>();
  const pullSecrets = new UserIndex();
  const configs = new UserIndex();
  const onlyServed = (keys: string[]): string[] => keys.filter((key) => served.has(key));

  return [
    clusterTrigger(dependencies, {
      inputs: (cluster) => [exclusionOf(cluster), flavourOf(cluster), annotationsOf(cluster, CLUSTER_ANNOTATIONS)],
      observe(cluster, isDeleted) {
        const { name } = cluster.metadata;
        const isServed = !isDeleted && isSelected(cluster) && !exclusionOf(cluster);
        if (isServed) served.add(name);
        else served.delete(name);
        pullSecrets.set(name, isServed ? pullSecretOf(cluster) : undefined);
      },
    }),
    trigger({
      kind: ManagedCluster,
      concerns: (cluster) => [...(isHubItself(cluster) ? [HUB_KEY] : []), ...(withLegacyRole.has(cluster.metadata.name) ? [GLOBAL_KEY] : [])],
      inputs: (cluster) => [isSelected(cluster), annotationsOf(cluster, PAUSES)],
    }),
    trigger({
      kind: Role,
      ...LEGACY_ROLES,
      observe({ metadata: { namespace = '' } }, isDeleted) {
        if (isDeleted) withLegacyRole.delete(namespace);
        else withLegacyRole.add(namespace);
      },
      concerns: () => [GLOBAL_KEY],
    }),
    trigger({ kind: Namespace, metadataOnly: true, concerns: ({ metadata }) => [metadata.name], inputs: () => null }),
    trigger({ kind: Secret, metadataOnly: true, concerns: (secret) => pullSecrets.usersOf(objectKey(secret)) }),
    trigger<AddOn>({
      kind: ManagedClusterAddOn,
      fieldSelector: `metadata.name=${ADDON_NAME}`,
      observe(addOn, isDeleted) {
        const reference = isDeleted ? undefined : ownConfigOf(addOn);
        configs.set(keyOfNamespace(addOn.metadata.namespace), reference && objectKey(reference));
      },
    }),
    trigger({
      kind: AddOnDeploymentConfig,
      concerns: (config) => onlyServed(configs.usersOf(objectKey(config))),
      inputs: ({ spec }) => spec,
    }),
    trigger({
      kind: Secret,
      namespace: dependencies.namespace,
      labelSelector: `${STATE_GROUP_LABEL}=${FAMILY}`,
      metadataOnly: true,
      wakesOnOwnWrites: true,
      concerns: (record) => [...served].filter((key) => stateKeyOf(record) !== DEFAULT_CONFIG_RECORD || !configs.has(key)),
      observe(_record, isDeleted) {
        if (isDeleted) control.wake(GLOBAL_KEY);
      },
    }),
  ];
}

/** What is placed for a cluster. Such an object starts a workflow by itself, which is how stale ones are swept. */
function footprintTriggers(dependencies: Dependencies, control: WatchControl): Trigger[] {
  const mayBeInScope = coversWholeFleet(dependencies) ? isOwned : isOurs;
  const routed = (keys: typeof keysOf): Pick<Trigger, 'owns' | 'concerns'> => ({
    owns: (object) => (mayBeInScope(object) ? keys(object) : []),
    concerns: keys,
  });
  const placed = { ...routed(keysOf), labelSelector: OWNED_SELECTOR };
  const works = new Set<string>();
  return [
    trigger({
      kind: ManifestWork,
      ...placed,
      inputs: (work) => [lifeOf(work), work.metadata.generation, work.metadata.annotations, conditionOf(work, 'Applied')?.status, applyFailureOf(work)],
      observe(work, isDeleted) {
        if (!isDeleted) works.add(objectKey(work));
        else if (works.delete(objectKey(work)) && works.size === 0) control.wake(GLOBAL_KEY);
      },
    }),
    trigger({
      kind: ObservabilityAddon,
      ...placed,
      inputs: (resource) => [
        lifeOf(resource),
        agentReportOf(resource),
        reportedConditions(resource).map(({ lastTransitionTime, ...condition }) => condition),
      ],
    }),
    trigger<AddOn>({
      kind: ManagedClusterAddOn,
      fieldSelector: `metadata.name=${ADDON_NAME}`,
      ...routed(keysOf),
      inputs: (addOn) => [lifeOf(addOn), ownConfigOf(addOn), annotationsOf(addOn, [TAKEN_FROM_ANNOTATION]), Boolean(addOn.status?.registrations?.length)],
    }),
    trigger({ kind: RoleBinding, ...placed, metadataOnly: true }),
    trigger({
      kind: ClusterRoleBinding,
      labelSelector: OWNED_SELECTOR,
      metadataOnly: true,
      ...routed(({ metadata: { name } }) => [
        name.endsWith(SETTINGS_BINDING_SUFFIX) ? keyOfNamespace(name.slice(0, -SETTINGS_BINDING_SUFFIX.length)) : HUB_KEY,
      ]),
    }),
    trigger({
      kind: CertificateSigningRequest,
      labelSelector: ADDON_REQUESTS_SELECTOR,
      concerns: ({ metadata, status }) => (status?.certificate ? [] : [metadata.labels?.[CLUSTER_NAME_LABEL] ?? '']),
      inputs: ({ status }) => Boolean(status?.certificate),
    }),
  ];
}

export function observabilityTriggers(dependencies: Dependencies, config: ObservabilityConfig, control: WatchControl): Trigger[] {
  return [
    ...clusterTriggers(dependencies, control),
    ...footprintTriggers(dependencies, control),
    ...hubWideTriggers(config),
    storedRequestsTrigger(dependencies, FAMILY),
  ];
}
