import { ClusterRole, ClusterRoleBinding, groupOf } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { accountSubject, ALL_VERBS, grant, READ_VERBS, rule } from '../../kube/rbac.ts';
import { Klusterlet } from './kinds.ts';
import { KLUSTERLET_CRD } from './klusterlet-crd.ts';
import { BOOTSTRAP_SECRET } from './names.ts';

export const OPERATOR_NAME = 'klusterlet';
export const PULL_SECRET = 'open-cluster-management-image-pull-credentials';

const RBAC = 'rbac.authorization.k8s.io';
const CRDS = 'apiextensions.k8s.io';
const allBut = (verb: string): string[] => ALL_VERBS.filter((other) => other !== verb);

const AGENT_SECRETS = [
  PULL_SECRET,
  BOOTSTRAP_SECRET,
  'hub-kubeconfig-secret',
  ...['', '-work', '-registration', '-agent'].map((suffix) => `external-managed-kubeconfig${suffix}`),
];

const OPERATOR_RULES = [
  rule('', ['configmaps', 'serviceaccounts', 'namespaces'], ALL_VERBS),
  rule('', ['secrets'], ['create']),
  rule('', ['secrets'], [...READ_VERBS, 'update', 'delete'], AGENT_SECRETS),
  rule('', ['pods'], ['get']),
  rule('', ['nodes'], READ_VERBS),
  ...['', 'events.k8s.io'].map((group) => rule(group, ['events'], ['create', 'patch', 'update'])),
  rule('apps', ['deployments'], ALL_VERBS),
  rule('apps', ['replicasets'], ['get']),
  rule(RBAC, ['rolebindings', 'clusterrolebindings'], ALL_VERBS),
  rule(RBAC, ['roles', 'clusterroles'], [...ALL_VERBS, 'escalate', 'bind']),
  rule(CRDS, ['customresourcedefinitions'], ALL_VERBS),
  rule('networking.k8s.io', ['networkpolicies'], ALL_VERBS),
  rule('coordination.k8s.io', ['leases'], allBut('delete')),
  rule('authorization.k8s.io', ['subjectaccessreviews'], ['create']),
  rule(groupOf(Klusterlet), ['klusterlets'], allBut('create')),
  rule(groupOf(Klusterlet), ['klusterlets/status'], ['update', 'patch']),
  rule('work.open-cluster-management.io', ['appliedmanifestworks'], ['list', 'update', 'patch']),
];

export function renderKlusterletRbac(namespace: string): KubeObject[] {
  return [
    { ...ClusterRole.named(OPERATOR_NAME), rules: OPERATOR_RULES },
    { ...ClusterRoleBinding.named(OPERATOR_NAME), ...grant(OPERATOR_NAME, accountSubject(OPERATOR_NAME, namespace)) },
    {
      // The work agent is bound to `admin`, and takes these objects over once it runs.
      ...ClusterRole.named('open-cluster-management:klusterlet-admin-aggregate-clusterrole', undefined, {
        labels: { [`${RBAC}/aggregate-to-admin`]: 'true' },
      }),
      rules: [
        rule(groupOf(Klusterlet), ['klusterlets'], ALL_VERBS),
        // It adopts the CRD by patching in an owner, which leaves a fuller CRD as it is.
        rule(CRDS, ['customresourcedefinitions'], ['patch'], [KLUSTERLET_CRD.metadata.name]),
      ],
    },
    {
      ...ClusterRole.named('klusterlet-bootstrap-kubeconfig'),
      rules: [rule('', ['secrets'], ['get', 'update'], [BOOTSTRAP_SECRET])],
    },
  ];
}
