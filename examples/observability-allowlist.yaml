# Changes to the metrics that every cluster sends. Apply it on the hub.
apiVersion: v1
kind: ConfigMap
metadata:
  name: observability-metrics-custom-allowlist
  namespace: open-cluster-management-observability
data:
  metrics_list.yaml: |
    names:
      - node_load15
      - -kube_pod_info # A leading hyphen removes a default.
    matches:
      - __name__="http_requests_total",job="checkout"
    renames:
      node_load15: node_load_quarter_hour
    recording_rules:
      - record: cluster:node_load15:max
        expr: max(node_load15)
