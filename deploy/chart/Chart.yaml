apiVersion: v2
name: fleetwright
description: The life cycle of an Open Cluster Management fleet as durable Temporal workflows
version: 0.1.0
appVersion: 0.1.0
