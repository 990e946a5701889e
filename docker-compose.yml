# Fleetwright with Temporal on PostgreSQL. See docs/installing.md.
name: fleetwright

x-database-password: &database-password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *database-password
    volumes: [./deploy/temporal:/deploy:ro]
    entrypoint: [sh, /deploy/schema.sh]

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
    volumes: [./deploy/temporal:/deploy:ro]
    ports: ['127.0.0.1:7233:7233']

  namespace:
    image: temporalio/admin-tools:1.31.0
    restart: on-failure
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -c]
    command: [temporal operator namespace describe -n default || temporal operator namespace create -n default]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']

  fleetwright:
    build: .
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    # A kubeconfig is usually readable by its owner alone.
    user: ${FLEETWRIGHT_UID:-1000}
    command: [run, --config, /config/fleetwright.yaml, --kubeconfig, /config/kubeconfig]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      - ${FLEETWRIGHT_CONFIG:-./examples/compose.yaml}:/config/fleetwright.yaml:ro
      - ${HUB_KUBECONFIG:?set HUB_KUBECONFIG to a kubeconfig with inline credentials}:/config/kubeconfig:ro
    ports: ['127.0.0.1:8080:8080']

volumes:
  postgres:
