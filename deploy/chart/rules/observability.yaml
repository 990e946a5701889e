cluster:
  - { apiGroups: [''], resources: [namespaces, services], verbs: [get, list, watch] }
  - {
      apiGroups: [''],
      resources: [secrets, configmaps, serviceaccounts],
      verbs: [get, list, watch, create, patch, delete],
    }
  - {
      apiGroups: [''],
      resources: [serviceaccounts/token],
      resourceNames: [observability-alertmanager-accessor],
      verbs: [create],
    }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [list, watch] }
  # The hub's own agent is given far more than Fleetwright holds.
  - {
      apiGroups: [rbac.authorization.k8s.io],
      resources: [clusterroles],
      verbs: [get, list, watch, create, patch, delete, escalate, bind],
    }
  - {
      apiGroups: [rbac.authorization.k8s.io],
      resources: [clusterrolebindings, rolebindings],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [list, watch, delete] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch] }
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch] }
  - {
      apiGroups: [work.open-cluster-management.io],
      resources: [manifestworks],
      verbs: [get, list, watch, create, update, patch, delete, execute-as],
    }
  - {
      apiGroups: [addon.open-cluster-management.io],
      resources: [managedclusteraddons, clustermanagementaddons],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [addon.open-cluster-management.io], resources: [managedclusteraddons/status], verbs: [patch] }
  - { apiGroups: [addon.open-cluster-management.io], resources: [addondeploymentconfigs], verbs: [get, list, watch] }
  - {
      apiGroups: [observability.open-cluster-management.io],
      resources: [observabilityaddons],
      verbs: [get, list, watch, create, patch, delete],
    }
  - {
      apiGroups: [observability.open-cluster-management.io],
      resources: [multiclusterobservabilities],
      verbs: [get, list, watch],
    }
  - { apiGroups: [operator.open-cluster-management.io], resources: [multiclusterhubs], verbs: [get, list, watch] }
  - { apiGroups: [operator.openshift.io], resources: [ingresscontrollers], verbs: [get, list, watch] }
  - { apiGroups: [route.openshift.io], resources: [routes], verbs: [get, list, watch] }
