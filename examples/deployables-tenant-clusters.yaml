# What the tenant `shop` needs on each of its clusters, delivered by an administrator's Deployable.
# fleetwright apply -f examples/deployables-tenant-clusters.yaml --wait
apiVersion: apps.open-cluster-management.io/v1
kind: Deployable
metadata: { name: tenant-shop, namespace: fleetwright }
spec:
  placement:
    clusterSelector:
      matchLabels: { cluster.open-cluster-management.io/clusterset: shop }
  template:
    apiVersion: v1
    kind: List
    items:
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: fleetwright-deployer, namespace: shop }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: { name: fleetwright-deployer, namespace: shop }
        rules:
          - apiGroups: ['', apps]
            resources: [configmaps, secrets, services, deployments]
            verbs: [get, create, update, patch, delete]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: fleetwright-deployer, namespace: shop }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetwright-deployer }
        subjects: [{ kind: ServiceAccount, name: fleetwright-deployer, namespace: shop }]
