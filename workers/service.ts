import { dependenciesOn } from '../activities/shared/dependencies.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import { Problem } from '../kube/problem.ts';
import { WriteLog } from '../kube/write-log.ts';
import { Fleet } from '../starters/operations/fleet.ts';
import { bindToHub, hubIdOf } from '../starters/temporal/binding.ts';
import { connectTemporal, type TemporalTarget } from '../starters/temporal/connection.ts';
import { registerSearchAttributes } from '../starters/temporal/search-attributes.ts';
import { RightOfWay } from '../starters/watcher/right-of-way.ts';
import { Watcher, type WatchedFamily } from '../starters/watcher/watcher.ts';
import { loadBundle } from './bundle.ts';
import type { ApiConfig, Config } from './config.ts';
import { familyNamed } from './families/index.ts';
import type { Logger } from './log.ts';
import { metricsRenderer } from './metrics.ts';
import { createRequestActivities } from './request-activities.ts';

export const ROLES = ['watcher', 'worker', 'api'] as const;
export type Role = (typeof ROLES)[number];

export interface ServiceOptions {
  config: Config;
  hub: KubeClient;
  temporal: TemporalTarget;
  roles: readonly Role[];
  log: Logger;
  bundlePath?: string;
  /** Where to serve the probes and metrics in a process without the api role. */
  probes?: ApiConfig['listen'];
}

export interface Service {
  fleet: Fleet;
  apiUrl?: string;
  /** Resolves when this process first leads and has seen the hub. */
  watching: Promise<void>;
  /** Rejects if a part breaks down for good. Never resolves. */
  failed: Promise<never>;
}

/** Starts the chosen roles, and adds to `cleanups` what stops them, to be run last first. */
export async function startService(options: ServiceOptions, cleanups: (() => Promise<unknown>)[]): Promise<Service> {
  const { config, hub, roles, log } = options;
  const { namespace } = config;
  const shared = dependenciesOn(hub, config);
  // Each family writes through its own log, so its writes wake other families but not itself.
  const families = config.families.map((enabled): WatchedFamily => {
    const writeLog = new WriteLog();
    return { ...enabled, writeLog, dependencies: dependenciesOn(hub.with({ writeLog }), config) };
  });

  const [hubId, temporal] = await Promise.all([hubIdOf(hub), connectTemporal(options.temporal)]);
  cleanups.push(() => temporal.connection.close());
  const bundle = await loadBundle(hubId, options.bundlePath);
  const binding = { hubId, namespace };
  const bind = async (): Promise<void> => {
    await registerSearchAttributes(temporal);
    await bindToHub(temporal, binding, bundle.taskQueue);
  };
  await bind();
  if (!(await hub.get(Namespace.named(namespace)))) await ignoring([409], hub.create(Namespace.named(namespace)));

  const fleet = new Fleet(temporal, shared, bundle.taskQueue);
  const breakdowns: Promise<unknown>[] = [];
  const rightOfWay = new RightOfWay();
  let sdkMetricsUrl;
  let onWatching = (): void => undefined;
  const watching = new Promise<void>((resolve) => (onWatching = resolve));
  if (roles.includes('worker')) {
    const [{ startWorker }, { guardActivities }] = await Promise.all([
      import('./worker.ts'),
      import('./activity-guard.ts'),
    ]);
    const requests = createRequestActivities(shared, temporal, (name, key) => {
      const family = familyNamed(name);
      if (!family) throw new Problem('Unknown family', `this release has no family ${name}`);
      return { id: `${name}:${key}`, ...family.requestTarget(key) };
    });
    const activities = families.map(({ family, dependencies, config: section }) =>
      family.activities(dependencies, section),
    );
    const worker = await startWorker(
      options.temporal,
      bundle,
      guardActivities([requests, ...activities], rightOfWay, log),
      log,
    );
    cleanups.push(worker.stop);
    breakdowns.push(worker.done);
    sdkMetricsUrl = worker.metricsUrl;
  }
  if (roles.includes('watcher')) {
    const watcher = new Watcher({
      hub,
      temporal,
      taskQueue: bundle.taskQueue,
      families,
      rightOfWay,
      bind,
      log,
      onWatching,
      webUi: config.webUi,
    });
    cleanups.push(() => watcher.stop());
    breakdowns.push(watcher.done);
  }
  let apiUrl;
  const listen = roles.includes('api') ? config.api.listen : options.probes;
  if (listen) {
    const { startApi } = await import('../starters/rest/server.ts');
    const api = await startApi(
      { fleet, config, log },
      { listen, servesV1: roles.includes('api'), metrics: metricsRenderer(temporal, sdkMetricsUrl) },
    );
    cleanups.push(api.stop);
    apiUrl = api.url;
  }

  log.info(
    { roles, families: families.map(({ family }) => family.name), taskQueue: bundle.taskQueue, api: apiUrl },
    'started',
  );
  const failed = Promise.all(breakdowns).then(() => new Promise<never>(() => undefined));
  failed.catch(() => undefined); // Callers race it against their own work, and may start to do so late.
  return { fleet, apiUrl, watching, failed };
}
