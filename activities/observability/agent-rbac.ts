import { ClusterRole, ClusterRoleBinding, ServiceAccount } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { accountSubject, grant, READ_VERBS, rule } from '../../kube/rbac.ts';
import { withSubresources } from './global-objects.ts';
import { MultiClusterObservability, OBSERVABILITY_GROUP, ObservabilityAddon } from './kinds.ts';
import { AGENT_ACCOUNT, AGENT_BINDING, AGENT_ROLE, AGGREGATED_ROLE } from './names.ts';

const ADDONS = ObservabilityAddon.plural;
const WORK_GROUP = 'work.open-cluster-management.io';

function allow(verbs: string[], resourcesByGroup: Record<string, string[]>): object[] {
  return Object.entries(resourcesByGroup).map(([group, resources]) => rule(group, resources, verbs));
}

/** The agent installs a whole Prometheus stack, and can grant it only what it holds itself. */
const AGENT_RULES = [
  ...allow(['*'], {
    '': [
      ...['configmaps', 'endpoints', 'limitranges', 'namespaces', 'persistentvolumeclaims', 'persistentvolumes'],
      ...['pods', 'replicationcontrollers', 'resourcequotas', 'secrets', 'serviceaccounts'],
      ...withSubresources('services', 'finalizers'),
    ],
    apps: ['daemonsets', 'deployments', 'replicasets', 'statefulsets'],
    'rbac.authorization.k8s.io': ['clusterrolebindings', 'clusterroles', 'rolebindings', 'roles'],
    'apiextensions.k8s.io': ['customresourcedefinitions'],
    'coordination.k8s.io': ['leases'],
    'monitoring.coreos.com': [
      ...['alertmanagers', 'prometheuses', 'thanosrulers'].flatMap((name) => withSubresources(name, 'finalizers')),
      ...['alertmanagerconfigs', 'podmonitors', 'probes', 'prometheusrules', 'servicemonitors'],
    ],
  }),
  ...allow(READ_VERBS, {
    '': withSubresources('nodes', 'proxy'),
    [OBSERVABILITY_GROUP]: [MultiClusterObservability.plural, ADDONS],
    'config.openshift.io': ['clusterversions', 'infrastructures'],
    'networking.k8s.io': ['ingresses', 'networkpolicies'],
    extensions: ['ingresses'],
    'hypershift.openshift.io': ['hostedclusters'],
  }),
  ...allow(['list', 'watch'], {
    'admissionregistration.k8s.io': ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
    'certificates.k8s.io': ['certificatesigningrequests'],
    batch: ['cronjobs', 'jobs'],
    autoscaling: ['horizontalpodautoscalers'],
    policy: ['poddisruptionbudgets'],
    'storage.k8s.io': ['storageclasses', 'volumeattachments'],
  }),
  ...allow(['get'], {
    '': ['nodes/metrics'],
    [WORK_GROUP]: ['appliedmanifestworks'],
    [OBSERVABILITY_GROUP]: [`${ADDONS}/status`],
  }),
  { nonResourceURLs: ['/metrics', '/federate'], verbs: ['get'] },
  ...allow(['update'], {
    [OBSERVABILITY_GROUP]: [`${ADDONS}/status`, `${ADDONS}/finalizers`],
    [WORK_GROUP]: ['appliedmanifestworks/finalizers'],
  }),
  ...allow(['create'], { 'authentication.k8s.io': ['tokenreviews'], 'authorization.k8s.io': ['subjectaccessreviews'] }),
];

export function renderAgentRbac(namespace: string, pullSecretName: string): KubeObject[] {
  const labels = { 'rbac.authorization.k8s.io/aggregate-to-admin': 'true' };
  return [
    { ...ServiceAccount.named(AGENT_ACCOUNT, namespace), imagePullSecrets: [{ name: pullSecretName }] },
    // This is what lets the work agent apply the ObservabilityAddon.
    {
      ...ClusterRole.named(AGGREGATED_ROLE, undefined, { labels }),
      rules: [rule(OBSERVABILITY_GROUP, [ADDONS], [...READ_VERBS, 'create', 'update', 'delete'])],
    },
    { ...ClusterRole.named(AGENT_ROLE), rules: AGENT_RULES },
    { ...ClusterRoleBinding.named(AGENT_BINDING), ...grant(AGENT_ROLE, accountSubject(AGENT_ACCOUNT, namespace)) },
  ];
}
