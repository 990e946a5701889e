# Cluster API on a plain Kubernetes hub: fleetwright run --config examples/providers.yaml
providers:
  namespace: capi-providers
  platform: AWS
  bootstrap: [kubeadm]
  controlPlane: [kubeadm]
  variables:
    CLUSTER_TOPOLOGY: 'true'
  # A Secret in Fleetwright's namespace, here with the key AWS_B64ENCODED_CREDENTIALS.
  variablesSecret: provider-variables
