# The config that docker-compose.yml uses unless FLEETWRIGHT_CONFIG names another.
# The port is published on the host's loopback only, so plain HTTP does not leave the machine.
api: { listen: '0.0.0.0:8080', allowPlaintext: true }
webUi: http://127.0.0.1:8233
# Nothing is touched until you give a ManagedCluster this label.
clusterSelector: { matchLabels: { managed-by: fleetwright } }
import: {}
