# fleetwright import --file clusters.yaml --wait
clusters:
  - name: prod-1
    kubeconfig: ~/.kube/config
    context: prod-1
    labels: { env: prod }
  - name: edge-7
    kubeconfig: kubeconfigs/edge-7.yaml # relative to this file
    labels: { env: edge }
