import { subscribe } from 'node:diagnostics_channel';
import type { Client } from '@temporalio/client';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { REQUEST_CHANNEL, type RequestOutcome } from '../kube/transport.ts';
import { listAll } from '../starters/operations/statuses.ts';
import type { Status } from '../workflows/contract.ts';

/** A listing of the fleet is reused for many times as long as it took, so that scrapes cost little at any size. */
const FLEET_REUSE = { factor: 50, minMs: 10_000, maxMs: 120_000 };

// No label names a cluster or a workflow: at thousands of clusters that would swamp Prometheus.
const registry = new Registry();
const registers = [registry];

export const stepSeconds = new Histogram({
  name: 'fleetwright_step_duration_seconds',
  help: 'How long each step took in this process',
  labelNames: ['step', 'outcome'],
  buckets: [0.01, 0.05, 0.25, 1, 5, 15, 60],
  registers,
});

export const isLeading = new Gauge({
  name: 'fleetwright_leader',
  help: '1 while this process is the leading watcher',
  registers,
});

const requests = new Counter({
  name: 'fleetwright_kubernetes_requests_total',
  help: 'Requests to the hub and to managed clusters; code 0 means that no answer came',
  labelNames: ['method', 'code'],
  registers,
});
subscribe(REQUEST_CHANNEL, (message) => {
  const { method, status } = message as RequestOutcome;
  requests.inc({ method, code: status });
});

const watches = new Set<{ kind: string; lastHeardAt: () => number }>();
registry.registerMetric(
  new Gauge({
    name: 'fleetwright_watch_age_seconds',
    help: 'Time since the quietest watch of each kind last heard from the hub',
    labelNames: ['kind'],
    registers: [],
    collect() {
      this.reset();
      const newestFirst = [...watches].sort((a, b) => b.lastHeardAt() - a.lastHeardAt());
      for (const { kind, lastHeardAt } of newestFirst) this.set({ kind }, (Date.now() - lastHeardAt()) / 1000);
    },
  }),
);

export function trackWatch(kind: string, lastHeardAt: () => number, signal: AbortSignal): void {
  if (signal.aborted) return;
  const watch = { kind, lastHeardAt };
  watches.add(watch);
  signal.addEventListener('abort', () => watches.delete(watch));
}

const workflows = new Gauge({
  name: 'fleetwright_workflows',
  help: 'Running workflows',
  labelNames: ['family', 'health', 'phase', 'cause'],
  registers,
});
const nextExpiry = new Gauge({
  name: 'fleetwright_next_expiry_timestamp_seconds',
  help: "When the first of a family's tokens and certificates expires",
  labelNames: ['family'],
  registers,
});

function reportFleet(statuses: Status[]): void {
  workflows.reset();
  nextExpiry.reset();
  for (const { family, health, phase, cause = '' } of statuses) workflows.inc({ family, health, phase, cause });
  const expiries = statuses.flatMap(({ family, expiresAt }) =>
    expiresAt ? { family, seconds: Date.parse(expiresAt) / 1000 } : [],
  );
  for (const { family, seconds } of expiries.sort((a, b) => b.seconds - a.seconds)) nextExpiry.set({ family }, seconds);
}

function reusedListing(temporal: Client): () => Promise<Status[]> {
  let listing: Promise<Status[]>;
  let expiresAt = 0;
  return () => {
    const startedAt = Date.now();
    if (startedAt < expiresAt) return listing;
    const { factor, minMs, maxMs } = FLEET_REUSE;
    expiresAt = startedAt + maxMs;
    return (listing = listAll(temporal).then(
      (statuses) => {
        expiresAt = startedAt + Math.max(minMs, Math.min(factor * (Date.now() - startedAt), maxMs));
        return statuses;
      },
      () => {
        expiresAt = startedAt + minMs;
        return [];
      },
    ));
  };
}

/** Returns what renders the metrics. Nothing is measured until the first scrape, so they cost nothing if unused. */
export function metricsRenderer(temporal: Client, sdkMetricsUrl: string | undefined): () => Promise<string> {
  const listFleet = reusedListing(temporal);
  let isFirst = true;
  return async () => {
    if (isFirst) collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
    isFirst = false;
    // Only the leader reports the fleet, so that summing over replicas gives the true count.
    const leads = (await isLeading.get()).values[0]?.value === 1;
    const [sdk, statuses] = await Promise.all([
      sdkMetricsUrl && fetch(sdkMetricsUrl).then((response) => response.text()),
      leads ? listFleet() : [],
    ]);
    reportFleet(statuses);
    return `${await registry.metrics()}${sdk ?? ''}`;
  };
}
