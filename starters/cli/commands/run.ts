import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { z } from 'zod';
import type { KubeClient } from '../../../kube/client.ts';
import { Problem } from '../../../kube/problem.ts';
import { validate } from '../../../kube/validation.ts';
import { listenSchema, loadConfig } from '../../../workers/config.ts';
import { createLogger, type Logger } from '../../../workers/log.ts';
import { ROLES, startService } from '../../../workers/service.ts';
import type { TemporalServer } from '../../../sandbox/temporal.ts';
import { hubIdOf } from '../../temporal/binding.ts';
import { temporalFromEnvironment } from '../../temporal/connection.ts';
import { connectHub } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { untilInterrupted } from '../lifetime.ts';

export interface RunOptions extends HubOptions, OutputOptions {
  dryRun?: boolean;
  probes?: string;
  config: string;
  roles: string;
  logLevel: string;
  dataDir?: string;
  temporalPort: string;
  uiPort: string;
  workflowBundle?: string;
}

const flag = <T>(schema: z.ZodType<T>, value: unknown, source: string): T =>
  validate(schema, value, { reason: 'Invalid option', source });
const portSchema = z.coerce.number().int().min(0).max(65_535);

async function startEmbeddedTemporal(
  options: RunOptions,
  hub: KubeClient,
  namespace: string,
  log: Logger,
): Promise<TemporalServer> {
  const [{ startTemporal }, { findBinaries }] = await Promise.all([
    import('../../../sandbox/temporal.ts'),
    import('../../../sandbox/binaries/find.ts'),
  ]);
  const ports = {
    port: flag(portSchema, options.temporalPort, '--temporal-port'),
    uiPort: flag(portSchema, options.uiPort, '--ui-port'),
  };
  // A database serves one hub, so each hub has its own.
  const directory = join(options.dataDir ?? envPaths('fleetwright', { suffix: '' }).data, await hubIdOf(hub));
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const { temporal } = await findBinaries(['temporal'], (text) => {
    log.info(text);
  });
  const server = await startTemporal({ binary: temporal, directory, namespace, ...ports });
  log.info({ address: server.address, webUi: server.uiUrl, directory }, 'embedded Temporal started');
  return server;
}

export async function run(options: RunOptions): Promise<void> {
  const config = await loadConfig(options.config);
  const roles = flag(z.array(z.enum(ROLES)), options.roles.split(','), '--roles');
  const probes = flag(listenSchema.optional(), options.probes, '--probes');
  const temporal = temporalFromEnvironment();
  if (!temporal.connectionOptions.address && !(roles.includes('watcher') && roles.includes('worker'))) {
    throw new Problem('Invalid option', 'processes that split the roles must share a Temporal', {
      nextAction: 'Set TEMPORAL_ADDRESS.',
    });
  }
  const log = createLogger(options.logLevel);
  const hub = await connectHub(options);

  await untilInterrupted(async ({ cleanups }) => {
    const breakdowns: Promise<never>[] = [];
    if (!temporal.connectionOptions.address) {
      const embedded = await startEmbeddedTemporal(options, hub, temporal.namespace, log);
      cleanups.push(embedded.stop);
      breakdowns.push(embedded.crashed);
      temporal.connectionOptions = { address: embedded.address };
      config.webUi ??= embedded.uiUrl;
    }
    const service = await startService(
      { config, hub, temporal, roles, log, probes, bundlePath: options.workflowBundle },
      cleanups,
    );
    await Promise.race([service.failed, ...breakdowns]);
  });
  log.info('stopped');
}
