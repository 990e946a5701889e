# What the tenant `shop` needs on the hub. An administrator applies it with kubectl.
apiVersion: v1
kind: Namespace
metadata: { name: shop }
---
# Deployables in this namespace reach the clusters of the set `shop`, and no others.
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: { name: shop, namespace: shop }
spec: { clusterSet: shop }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: fleetwright-deployer, namespace: shop }
---
# What its local Deployables may put on the hub. Leave this and the binding out if they may put nothing there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: fleetwright-deployer, namespace: shop }
rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: fleetwright-deployer, namespace: shop }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetwright-deployer }
subjects: [{ kind: ServiceAccount, name: fleetwright-deployer, namespace: shop }]
---
# The team itself may write Deployables, and so also pause, approve and roll them back through REST.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: deployables, namespace: shop }
rules:
  - apiGroups: [apps.open-cluster-management.io]
    resources: [deployables]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: deployables, namespace: shop }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployables }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-team }]
