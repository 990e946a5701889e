# fleetwright plan -f examples/deployables.yaml
# fleetwright apply -f examples/deployables.yaml --wait
apiVersion: apps.open-cluster-management.io/v1
kind: Deployable
metadata:
  name: greeter
  namespace: fleetwright
  annotations:
    fleetwright.io/rollout: |
      stages:
        - name: canary
          selector: {matchLabels: {env: canary}}
          soak: 10s
        - name: prod
          selector: {matchLabels: {env: prod}}
          batch: 25%
          approval: true
      maxFailed: 0
      maxOffline: 10%
      progressDeadline: 5m
spec:
  placement:
    clusterSelector:
      matchExpressions:
        - { key: env, operator: In, values: [canary, prod] }
  overrides:
    - clusterName: west
      clusterOverrides:
        - { kind: Deployment, path: spec.replicas, value: 3 }
  template:
    apiVersion: v1
    kind: List
    items:
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: greeter, namespace: greeter }
        data: { greeting: hello }
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: greeter, namespace: greeter }
        spec:
          replicas: 2
          selector: { matchLabels: { app: greeter } }
          template:
            metadata: { labels: { app: greeter } }
            spec:
              containers:
                - name: greeter
                  image: registry.k8s.io/pause:3.10
                  envFrom: [{ configMapRef: { name: greeter } }]
