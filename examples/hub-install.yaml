# fleetwright run --config examples/hub-install.yaml
hubInstall:
  clusterSelector:
    matchLabels:
      role: hub
  # Without a channel, new hubs get the default channel of this hub's own catalog.
  channel: release-2.14
  multiClusterHub:
    spec:
      availabilityConfig: Basic
      nodeSelector:
        node-role.kubernetes.io/infra: ''
      tolerations:
        - key: node-role.kubernetes.io/infra
          operator: Exists
          effect: NoSchedule
      overrides:
        components:
          - name: search
            enabled: false
  timeouts:
    hub: 45m
