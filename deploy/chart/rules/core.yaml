cluster:
  - { apiGroups: [''], resources: [namespaces], verbs: [get] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [get, list, watch, patch] }
namespace:
  - { apiGroups: [''], resources: [secrets], verbs: [get, list, watch, create, update, delete] }
