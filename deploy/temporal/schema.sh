#!/bin/sh
# Creates or upgrades Temporal's two schemas. Safe to run at every start.
set -eu

for pair in temporal:temporal temporal_visibility:visibility; do
  set -- --plugin postgres12 --endpoint postgres --port 5432 --user temporal --database "${pair%:*}"
  versions="/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
  # An update fails only where there is no schema yet; setting one up again would reset its version.
  if ! temporal-sql-tool "$@" update-schema --schema-dir "$versions"; then
    temporal-sql-tool "$@" create
    temporal-sql-tool "$@" setup-schema --version 0.0
    temporal-sql-tool "$@" update-schema --schema-dir "$versions"
  fi
done
