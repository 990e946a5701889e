import { Deployment } from '../../kube/kinds.ts';
import type { KubeObject, StringMap } from '../../kube/objects.ts';
import type { DeploymentConfig } from './deployment-config.ts';
import { ADDON_NAME, AGENT_ACCOUNT, AGENT_NAME } from './names.ts';
import type { AgentSettings } from './settings.ts';

export const AGENT_PROGRAM = 'endpoint-monitoring-operator';

const KUBECONFIG_VOLUME = 'hub-kubeconfig-secret';
const KUBECONFIG_FOLDER = '/spoke/hub-kubeconfig';
const POD_FIELDS = {
  WATCH_NAMESPACE: 'metadata.namespace',
  POD_NAME: 'metadata.name',
  SERVICE_ACCOUNT: 'spec.serviceAccountName',
};

/** Where one agent runs, and how. */
export interface Site extends DeploymentConfig {
  clusterName: string;
  /** Where the agent runs, and where on the hub it reports. */
  namespace: string;
  hubNamespace: string;
  isHub: boolean;
  installsPrometheus: boolean;
}

/** The proxy's CA in base64. It counts only with an HTTPS proxy. */
export function proxyCaOf({ proxyConfig }: DeploymentConfig): string | undefined {
  return (proxyConfig?.httpsProxy && proxyConfig.caBundle) || undefined;
}

function environmentOf(site: Site, { pullSecretName }: AgentSettings): object[] {
  const always: StringMap = {
    HUB_NAMESPACE: site.hubNamespace,
    OPERATOR_NAME: AGENT_PROGRAM,
    HUB_KUBECONFIG: site.isHub ? '' : `${KUBECONFIG_FOLDER}/kubeconfig`,
    INSTALL_PROM: String(site.installsPrometheus),
    PULL_SECRET: pullSecretName,
  };
  const ifSet = {
    HTTP_PROXY: site.proxyConfig?.httpProxy,
    HTTPS_PROXY: site.proxyConfig?.httpsProxy,
    HTTPS_PROXY_CA_BUNDLE: proxyCaOf(site),
    NO_PROXY: site.proxyConfig?.noProxy,
    HUB_ENDPOINT_OPERATOR: site.isHub ? 'true' : undefined,
  };
  const values = [...Object.entries(always), ...Object.entries(ifSet).filter(([, value]) => value)];
  return [
    ...values.map(([name, value]) => ({ name, value })),
    ...Object.entries(POD_FIELDS).map(([name, fieldPath]) => ({ name, valueFrom: { fieldRef: { fieldPath } } })),
  ];
}

export function renderAgentDeployment(site: Site, settings: AgentSettings, image: string): KubeObject {
  const labels = { name: AGENT_NAME };
  const annotations = { 'target.workload.openshift.io/management': '{"effect":"PreferredDuringScheduling"}' };
  const container = {
    name: AGENT_NAME,
    image,
    imagePullPolicy: settings.pullPolicy,
    command: [AGENT_PROGRAM],
    ports: [{ name: 'metrics', containerPort: 8383, protocol: 'TCP' }],
    env: environmentOf(site, settings),
    resources: { requests: { cpu: '2m', memory: '50Mi' } },
    securityContext: { privileged: false, readOnlyRootFilesystem: true },
    ...(!site.isHub && { volumeMounts: [{ name: KUBECONFIG_VOLUME, mountPath: KUBECONFIG_FOLDER, readOnly: true }] }),
  };
  return {
    ...Deployment.named(AGENT_NAME, site.namespace),
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations },
        spec: {
          serviceAccountName: AGENT_ACCOUNT,
          nodeSelector: site.nodePlacement?.nodeSelector ?? {},
          tolerations: site.nodePlacement?.tolerations ?? [],
          containers: [container],
          ...(!site.isHub && {
            volumes: [{ name: KUBECONFIG_VOLUME, secret: { secretName: `${ADDON_NAME}-hub-kubeconfig` } }],
          }),
        },
      },
    },
  };
}
