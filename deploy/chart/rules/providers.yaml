# The kinds that providers' releases hold. A provider brings its own cluster roles, so installing one takes `escalate`.
cluster:
  - { apiGroups: [''], resources: [namespaces], verbs: [get, list, watch, create, patch] }
  - {
      apiGroups: [''],
      resources: [configmaps, secrets, services, serviceaccounts],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete] }
  - {
      apiGroups: [apiextensions.k8s.io],
      resources: [customresourcedefinitions],
      verbs: [get, list, watch, create, patch],
    }
  - {
      apiGroups: [rbac.authorization.k8s.io],
      resources: [roles, clusterroles],
      verbs: [get, list, watch, create, patch, delete, escalate, bind],
    }
  - {
      apiGroups: [rbac.authorization.k8s.io],
      resources: [rolebindings, clusterrolebindings],
      verbs: [get, list, watch, create, patch, delete],
    }
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      [
        mutatingwebhookconfigurations,
        validatingwebhookconfigurations,
        validatingadmissionpolicies,
        validatingadmissionpolicybindings,
      ]
    verbs: [get, list, watch, create, patch, delete]
  - {
      apiGroups: [cert-manager.io],
      resources: [issuers, certificates],
      verbs: [get, list, watch, create, patch, delete],
    }
  - { apiGroups: [config.openshift.io], resources: [infrastructures], verbs: [get, list, watch] }
  - { apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [get, list, watch, create] }
  - { apiGroups: [config.openshift.io], resources: [clusteroperators/status], verbs: [patch] }
