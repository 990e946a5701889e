import type { ObservabilityConfig } from '../../../activities/observability/config.ts';
import { defaultConfigOf } from '../../../activities/observability/deployment-config.ts';
import { DEFAULT_INGRESS, INGRESS_NAMESPACE } from '../../../activities/observability/hub-info.ts';
import { HUB_OBJECTS } from '../../../activities/observability/hub-teardown.ts';
import { IMAGE_MANIFEST_SELECTOR } from '../../../activities/observability/images.ts';
import {
  AddOnDeploymentConfig,
  ClusterManagementAddOn,
  crdNameOf,
  IngressController,
  MultiClusterHub,
  MultiClusterObservability,
  Route,
  Service,
  StatefulSet,
} from '../../../activities/observability/kinds.ts';
import {
  ADDON_NAME,
  AGENT_NAME,
  CLIENT_CA,
  GLOBAL_KEY,
  GO_OPERATOR,
  HUB_KEY,
  HUB_NAMESPACE,
  THANOS_SERVICE,
} from '../../../activities/observability/names.ts';
import { isScaledUp } from '../../../activities/observability/other-writers.ts';
import { OWNED_SELECTOR } from '../../../activities/observability/ownership.ts';
import { hasOperatorPause, switchedOffBy } from '../../../activities/observability/settings.ts';
import { isTrue } from '../../../kube/conditions.ts';
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Secret,
  ServiceAccount,
} from '../../../kube/kinds.ts';
import { describeObject, isDeleting, type KubeObject } from '../../../kube/objects.ts';
import { objectKey } from '../../../kube/watch.ts';
import { EVERY_WORKFLOW, trigger, type Trigger } from '../trigger.ts';

const HUB_INPUTS = new Set([...HUB_OBJECTS, Secret.named(CLIENT_CA, HUB_NAMESPACE)].map(describeObject));
const CERTIFICATE_NAMESPACES = [HUB_NAMESPACE, INGRESS_NAMESPACE, DEFAULT_INGRESS.metadata.namespace];

const toGlobal = (): string[] => [GLOBAL_KEY];
const toHub = (): string[] => [HUB_KEY];
const toAll = (): typeof EVERY_WORKFLOW => EVERY_WORKFLOW;
const toHubOrGlobal = (object: KubeObject): string[] => [HUB_INPUTS.has(describeObject(object)) ? HUB_KEY : GLOBAL_KEY];
const named = (name: string, namespace?: string): Pick<Trigger, 'namespace' | 'fieldSelector'> => ({
  namespace,
  fieldSelector: `metadata.name=${name}`,
});
const existence = { metadataOnly: true, inputs: (): null => null };

function settingsTriggers({ operatorNamespace }: ObservabilityConfig): Trigger[] {
  let defaultConfig: KubeObject | undefined;
  return [
    // The switches that every pass reads live. All else reaches the clusters through what the global workflow publishes.
    trigger({
      kind: MultiClusterObservability,
      concerns: toAll,
      inputs: (settings) => [switchedOffBy(settings), hasOperatorPause(settings)],
    }),
    trigger({ kind: Deployment, ...named(GO_OPERATOR, operatorNamespace), concerns: toAll, inputs: isScaledUp }),
    trigger({
      kind: MultiClusterObservability,
      concerns: () => [GLOBAL_KEY, HUB_KEY],
      inputs: ({ spec, metadata }) => [spec, metadata.annotations],
    }),
    trigger({
      kind: ClusterManagementAddOn,
      ...named(ADDON_NAME),
      observe: (definition, isDeleted) => (defaultConfig = isDeleted ? undefined : defaultConfigOf(definition)),
      concerns: toGlobal,
      inputs: (definition) => [defaultConfigOf(definition), isDeleting(definition)],
    }),
    trigger({
      kind: AddOnDeploymentConfig,
      concerns: (config) => (defaultConfig && objectKey(config) === objectKey(defaultConfig) ? toGlobal() : []),
      inputs: ({ spec }) => spec,
    }),
    trigger({
      kind: MultiClusterHub,
      namespace: operatorNamespace,
      concerns: toGlobal,
      inputs: ({ status }) => [status?.currentVersion, status?.desiredVersion],
    }),
    trigger({
      kind: ConfigMap,
      namespace: operatorNamespace,
      labelSelector: IMAGE_MANIFEST_SELECTOR,
      metadataOnly: true,
      concerns: toGlobal,
    }),
    ...[MultiClusterHub, IngressController].map((kind) =>
      trigger({ kind: CustomResourceDefinition, ...named(crdNameOf(kind)), metadataOnly: true, concerns: toGlobal }),
    ),
  ];
}

/** The inputs of the global and hub workflows. One that turns out to change nothing costs a single pass. */
export function hubWideTriggers(config: ObservabilityConfig): Trigger[] {
  const inHubNamespace = { namespace: HUB_NAMESPACE, metadataOnly: true, concerns: toHubOrGlobal };
  return [
    ...settingsTriggers(config),
    trigger({
      kind: Secret,
      metadataOnly: true,
      concerns: (secret) => (CERTIFICATE_NAMESPACES.includes(secret.metadata.namespace) ? toHubOrGlobal(secret) : []),
    }),
    trigger({ kind: ConfigMap, ...inHubNamespace }),
    trigger({ kind: ServiceAccount, ...inHubNamespace }),
    trigger({ kind: ClusterRole, labelSelector: OWNED_SELECTOR, metadataOnly: true, concerns: toHubOrGlobal }),
    trigger({ kind: Service, ...named(THANOS_SERVICE, HUB_NAMESPACE), ...existence, concerns: toGlobal }),
    trigger({ kind: Route, namespace: HUB_NAMESPACE, concerns: toGlobal, inputs: ({ spec }) => spec?.host }),
    trigger({
      kind: IngressController,
      ...named(DEFAULT_INGRESS.metadata.name, DEFAULT_INGRESS.metadata.namespace),
      concerns: toGlobal,
      inputs: ({ spec, status }) => [spec?.defaultCertificate, status?.domain],
    }),
    trigger({
      kind: Deployment,
      ...named(AGENT_NAME, HUB_NAMESPACE),
      concerns: toHub,
      inputs: (agent) => [agent.metadata.generation, isTrue(agent, 'Available')],
    }),
    trigger({
      kind: StatefulSet,
      ...named('prometheus-user-workload', 'openshift-user-workload-monitoring'),
      ...existence,
      concerns: toHub,
    }),
  ];
}
