# Example Prometheus rules.
groups:
  - name: fleetwright
    rules:
      - alert: FleetwrightHasNoLeader
        expr: (sum(fleetwright_leader) or vector(0)) < 1
        for: 2m
        annotations:
          summary: No watcher is leading, so changes on the hub go unnoticed.
      - alert: FleetwrightWorkflowsStuck
        expr: sum by (family, cause) (fleetwright_workflows{health="Stuck"}) > 0
        for: 15m
        annotations:
          summary: '{{ $value }} {{ $labels.family }} workflows are stuck: {{ $labels.cause }}. Run fleetwright why.'
      - alert: FleetwrightWatchSilent
        expr: max by (kind) (fleetwright_watch_age_seconds) > 300
        annotations:
          summary: The watch on {{ $labels.kind }} has not heard from the hub for five minutes.
      - alert: FleetwrightCredentialExpiring
        # Renewal comes when a fifth of the lifetime is left; shorten this if your lifetimes are under five days.
        expr: min by (family) (fleetwright_next_expiry_timestamp_seconds) - time() < 86400
        annotations:
          summary: A {{ $labels.family }} credential expires within a day. Look for a pause or a failing renewal.
