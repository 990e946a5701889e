cluster:
  - { apiGroups: [''], resources: [namespaces, serviceaccounts], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [''], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete] }
  - { apiGroups: [''], resources: [serviceaccounts/token], verbs: [create] }
  - { apiGroups: [''], resources: [configmaps], verbs: [get, list, watch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
  - {
      apiGroups: [rbac.authorization.k8s.io],
      resources: [clusterroles, clusterrolebindings],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, patch, delete] }
  # Releasing the finalizer on the agent's binding counts as granting its role when another writer is quicker.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ['open-cluster-management:managedcluster:work']
    verbs: [bind]
  # Without `escalate`, granting the bootstrap account `create` takes holding it.
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch, create] }
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update] }
  - {
      apiGroups: [certificates.k8s.io],
      resources: [signers],
      resourceNames: [kubernetes.io/kube-apiserver-client],
      verbs: [approve],
    }
  - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [create, delete] }
  - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters/status], verbs: [patch] }
  - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclustersets/join], verbs: [create] }
  - { apiGroups: [register.open-cluster-management.io], resources: [managedclusters/accept], verbs: [update] }
  - {
      apiGroups: [work.open-cluster-management.io],
      resources: [manifestworks],
      verbs: [get, list, watch, create, update, patch, delete, execute-as],
    }
  - {
      apiGroups: [addon.open-cluster-management.io],
      resources: [managedclusteraddons],
      verbs: [get, list, watch, patch, delete],
    }
  - { apiGroups: [hive.openshift.io], resources: [clusterdeployments], verbs: [get, list, watch, patch] }
  - { apiGroups: [config.openshift.io], resources: [infrastructures, apiservers], verbs: [get, list, watch] }
  - { apiGroups: [config.open-cluster-management.io], resources: [klusterletconfigs], verbs: [get, list, watch] }
  # To see what a namespace holds before deleting it.
  - { apiGroups: [''], resources: [pods], verbs: [list] }
  - { apiGroups: [agent-install.openshift.io], resources: [infraenvs], verbs: [list] }
  - { apiGroups: [hypershift.openshift.io], resources: [hostedclusters], verbs: [list] }
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list] }
