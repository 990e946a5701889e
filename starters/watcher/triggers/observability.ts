import type { ObservabilityConfig } from '../../../activities/observability/config.ts';
import { withinScope } from '../../../activities/observability/context.ts';
import { ownConfigOf } from '../../../activities/observability/deployment-config.ts';
import { LEGACY_ROLES } from '../../../activities/observability/global.ts';
import { exclusionOf, isServedByOperator } from '../../../activities/observability/intent.ts';
import { AddOnDeploymentConfig, type AddOn } from '../../../activities/observability/kinds.ts';
import { flavourOf } from '../../../activities/observability/manifests.ts';
import { parseRegistries } from '../../../activities/observability/mirrors.ts';
import {
  ADDON_NAME,
  DEFAULT_CONFIG_RECORD,
  FAMILY,
  GLOBAL_KEY,
  HUB_KEY,
  MANUAL_INSTALL_ANNOTATION,
  OPT_OUT_ANNOTATION,
  REGISTRIES_ANNOTATION,
  SHARED_WITH_ANNOTATION,
} from '../../../activities/observability/names.ts';
import { isHubItself } from '../../../activities/observability/ownership.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { ManagedCluster, ManagedClusterAddOn } from '../../../activities/shared/ocm.ts';
import { DETACH_ANNOTATION, familyPauseAnnotation, PAUSED_ANNOTATION } from '../../../activities/shared/requests.ts';
import { STATE_GROUP_LABEL, stateKeyOf } from '../../../activities/shared/state-store.ts';
import { Namespace, Role, Secret } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { matchesSelector } from '../../../kube/selectors.ts';
import { objectKey } from '../../../kube/watch.ts';
import { trigger, type Trigger, type WatchControl } from '../trigger.ts';
import { clusterTrigger, storedRequestsTrigger } from './clusters.ts';
import { footprintTriggers, keyOfNamespace } from './observability-footprint.ts';
import { hubWideTriggers } from './observability-inputs.ts';
import { UserIndex } from './observability-users.ts';

const PAUSES = [PAUSED_ANNOTATION, familyPauseAnnotation(FAMILY)];
const CLUSTER_ANNOTATIONS = [
  ...PAUSES,
  DETACH_ANNOTATION,
  OPT_OUT_ANNOTATION,
  MANUAL_INSTALL_ANNOTATION,
  REGISTRIES_ANNOTATION,
];

const annotationsOf = ({ metadata }: KubeObject, names: string[]): unknown[] =>
  names.map((name) => metadata.annotations?.[name]);

function pullSecretOf(cluster: ManagedCluster): string | undefined {
  try {
    return parseRegistries(cluster).pullSecret?.replace('.', '/');
  } catch {
    return undefined; // The cluster's workflow reports it.
  }
}

/** The clusters, and the inputs that only some of them use. */
function clusterTriggers(dependencies: Dependencies, control: WatchControl): Trigger[] {
  const isSelected = ({ metadata }: KubeObject): boolean =>
    matchesSelector(dependencies.clusterSelector, metadata.labels);
  const served = new Set([HUB_KEY]);
  const withLegacyRole = new Set<string>();
  const pullSecrets = new UserIndex();
  const configs = new UserIndex();
  const onlyServed = (keys: string[]): string[] => keys.filter((key) => served.has(key));

  return [
    clusterTrigger(dependencies, {
      inputs: (cluster) => [
        exclusionOf(cluster),
        isServedByOperator(cluster),
        flavourOf(cluster),
        annotationsOf(cluster, CLUSTER_ANNOTATIONS),
      ],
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
      concerns: (cluster) => [
        ...(isHubItself(cluster) ? [HUB_KEY] : []),
        ...(withLegacyRole.has(cluster.metadata.name) ? [GLOBAL_KEY] : []),
      ],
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
    trigger({
      kind: Secret,
      metadataOnly: true,
      forgetsFormerUsers: true,
      concerns: (secret) => pullSecrets.usersOf(objectKey(secret)),
    }),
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
      forgetsFormerUsers: true,
      concerns: (config) => onlyServed(configs.usersOf(objectKey(config))),
      inputs: (config) => [config.spec, annotationsOf(config, [SHARED_WITH_ANNOTATION])],
    }),
    trigger({
      kind: Secret,
      namespace: dependencies.namespace,
      labelSelector: `${STATE_GROUP_LABEL}=${FAMILY}`,
      metadataOnly: true,
      wakesOnOwnWrites: true,
      forgetsFormerUsers: true,
      concerns: (record) =>
        [...served].filter((key) => stateKeyOf(record) !== DEFAULT_CONFIG_RECORD || !configs.has(key)),
      observe(_record, isDeleted) {
        if (isDeleted) control.wake(GLOBAL_KEY);
      },
    }),
  ];
}

export function observabilityTriggers(
  dependencies: Dependencies,
  config: ObservabilityConfig,
  control: WatchControl,
): Trigger[] {
  const scoped = withinScope(dependencies, config);
  return [
    ...clusterTriggers(scoped, control),
    ...footprintTriggers(scoped, control),
    ...hubWideTriggers(config),
    storedRequestsTrigger(dependencies, FAMILY),
  ];
}
