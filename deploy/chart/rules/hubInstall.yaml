cluster:
  - { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
  - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters/status], verbs: [patch] }
  - {
      apiGroups: [work.open-cluster-management.io],
      resources: [manifestworks],
      verbs: [get, list, watch, create, update, patch, delete, execute-as],
    }
  - { apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list] }
