# Required: the image that you built from the Dockerfile.
image: ''
imagePullSecrets: []
replicas: 2

temporal:
  # Required. Replicas share their work through it, so the embedded one will not do.
  address: ''
  namespace: default
  # A Secret whose keys become environment variables, such as TEMPORAL_API_KEY.
  envSecret: ''

# The config file, less `namespace` and `api.listen` and `api.tls`. Each family in it gets its permissions.
config: {}

# A kubernetes.io/tls Secret for REST and metrics. Without one, a self-signed certificate is made.
tlsSecret: ''

# Further rules for the ClusterRole: for the kinds that Deployables apply on the hub, or to import the hub itself.
extraRules: []

resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 2Gi }
