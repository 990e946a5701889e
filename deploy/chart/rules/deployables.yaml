# The kinds that Deployables apply on the hub itself go in the chart's extraRules.
cluster:
  - { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
  - { apiGroups: [''], resources: [serviceaccounts], resourceNames: [fleetwright-deployer], verbs: [impersonate] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, create] }
  - {
      apiGroups: [apps.open-cluster-management.io],
      resources: [deployables],
      verbs: [get, list, watch, create, update, patch, delete],
    }
  - {
      apiGroups: [apps.open-cluster-management.io],
      resources: [deployables/status, subscriptions/status],
      verbs: [patch],
    }
  - {
      apiGroups: [apps.open-cluster-management.io],
      resources: [placementrules, subscriptions],
      verbs: [get, list, watch],
    }
  - {
      apiGroups: [cluster.open-cluster-management.io],
      resources: [placements, placementdecisions, managedclustersets, managedclustersetbindings],
      verbs: [get, list, watch],
    }
  - {
      apiGroups: [work.open-cluster-management.io],
      resources: [manifestworks],
      verbs: [get, list, watch, create, update, patch, delete, execute-as],
    }
