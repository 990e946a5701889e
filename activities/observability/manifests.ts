import { ConfigMap, Namespace, Secret } from '../../kube/kinds.ts';
import { toBase64, type KubeObject, type StringMap } from '../../kube/objects.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { renderPullSecret } from '../shared/pull-secret.ts';
import { AGENT_CRD, OPENSHIFT_3_AGENT_CRD } from './agent-crd.ts';
import { proxyCaOf, renderAgentDeployment, type Site } from './agent-deployment.ts';
import { renderAgentRbac } from './agent-rbac.ts';
import type { DeploymentConfig } from './deployment-config.ts';
import type { FleetInputs } from './fleet-inputs.ts';
import type { HubInfo } from './hub-info.ts';
import { ObservabilityAddon, type MultiClusterObservability } from './kinds.ts';
import { mirrored, type Mirror, type Registries } from './mirrors.ts';
import {
  AGENT_RESOURCE_NAME,
  ALERTMANAGER_ACCESSOR,
  ALLOWLIST,
  HUB_CLUSTER_NAME,
  HUB_INFO_SECRET,
  HUB_NAMESPACE,
  IMAGE_LIST,
  TRUST_SECRET,
} from './names.ts';

export type Flavour = 'OpenShift 4' | 'OpenShift 3.11' | 'Kubernetes';

/** Undefined until the labels say. Guessing would put a second Prometheus on an OpenShift cluster. */
export function flavourOf({ metadata: { labels = {} } }: ManagedCluster): Flavour | undefined {
  const { vendor, openshiftVersion } = labels;
  if (vendor === undefined || vendor === 'auto-detect') return undefined;
  if (openshiftVersion === undefined) return vendor === 'OpenShift' ? undefined : 'Kubernetes';
  return openshiftVersion === '3' ? 'OpenShift 3.11' : 'OpenShift 4';
}

function hubInfoFile({ metricsUrl, alertmanagerHost, alertmanagerCa }: HubInfo): string {
  const fields = {
    'cluster-name': '',
    'observatorium-api-endpoint': metricsUrl,
    'alertmanager-endpoint': alertmanagerHost,
    'alertmanager-router-ca': alertmanagerCa,
  };
  return Object.entries(fields)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`)
    .join('');
}

/** The objects that every agent has, the hub's included. */
function renderAgent(inputs: FleetInputs, site: Site, mirrors: Mirror[]): KubeObject[] {
  const secret = (name: string, data: StringMap): Secret => ({ ...Secret.named(name, site.namespace), data });
  const proxyCa = proxyCaOf(site);
  const { endpoint_monitoring_operator: agentImage, ...others } = inputs.images;
  return [
    secret(TRUST_SECRET, { 'ca.crt': toBase64(inputs.serverCa), ...(proxyCa && { 'customCa.crt': proxyCa }) }),
    secret(ALERTMANAGER_ACCESSOR, { token: toBase64(inputs.alertmanagerAccess.token) }),
    secret(HUB_INFO_SECRET, {
      'cluster-name': toBase64(site.clusterName),
      'hub-info.yaml': toBase64(hubInfoFile(inputs.hubInfo)),
    }),
    {
      ...ConfigMap.named(IMAGE_LIST, site.namespace),
      data: Object.fromEntries(Object.entries(others).map(([key, image]) => [key, mirrored(image, mirrors)])),
    },
    ...renderAgentRbac(site.namespace, inputs.agent.pullSecretName),
    renderAgentDeployment(site, inputs.agent, mirrored(agentImage, mirrors)),
  ];
}

export interface ClusterOptions {
  name: string;
  agentNamespace: string;
  flavour: Flavour;
  config: DeploymentConfig;
  registries: Registries;
}

/** What one cluster's work holds. */
export function renderClusterManifests(
  inputs: FleetInputs,
  { name, agentNamespace: namespace, flavour, config, registries }: ClusterOptions,
): KubeObject[] {
  const isOpenShift3 = flavour === 'OpenShift 3.11';
  const credentials = registries.credentials ?? inputs.pullSecret.credentials;
  const site = {
    ...config,
    clusterName: name,
    namespace,
    hubNamespace: name,
    isHub: false,
    installsPrometheus: flavour === 'Kubernetes',
  };
  return [
    // First, because the Go operator drops the first manifest when it takes the add-on off.
    { ...ObservabilityAddon.named(AGENT_RESOURCE_NAME, namespace), spec: inputs.agent.collector },
    Namespace.named(namespace, undefined, { annotations: { 'workload.openshift.io/allowed': 'management' } }),
    isOpenShift3 ? OPENSHIFT_3_AGENT_CRD : AGENT_CRD,
    { ...ConfigMap.named(ALLOWLIST, namespace), data: inputs.allowlists[isOpenShift3 ? 'openShift3' : 'standard'] },
    ...(credentials ? [renderPullSecret(inputs.agent.pullSecretName, namespace, credentials)] : []),
    ...renderAgent(inputs, site, registries.mirrors),
  ];
}

/** The hub's agent runs beside the inputs, so it needs no copy of them. */
export function renderHubManifests(
  inputs: FleetInputs,
  { metadata, spec }: MultiClusterObservability,
  { nodePlacement }: DeploymentConfig,
): KubeObject[] {
  const site = {
    clusterName: HUB_CLUSTER_NAME,
    namespace: HUB_NAMESPACE,
    hubNamespace: HUB_NAMESPACE,
    isHub: true,
    installsPrometheus: metadata.annotations?.['test-env'] === 'kind-test',
    nodePlacement: nodePlacement ?? { nodeSelector: spec?.nodeSelector, tolerations: spec?.tolerations },
  };
  return renderAgent(inputs, site, []);
}
