import { setFlagsFromString } from 'node:v8';
import { NativeConnection, Runtime, Worker, type Logger as SdkLogger, type LogLevel } from '@temporalio/worker';
import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';
import { freePort, LOOPBACK } from '../sandbox/server-process.ts';
import type { TemporalTarget } from '../starters/temporal/connection.ts';
import type { Bundle } from './bundle.ts';
import type { Logger } from './log.ts';

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it broke down. */
  done: Promise<void>;
  stop: () => Promise<void>;
  /** Where the Temporal SDK serves its own metrics, on loopback. */
  metricsUrl: string;
}

/**
 * Runs workflow code on the main thread, and without two things that no option turns off. One is a watchdog, which
 * starts a thread for every call and aborts a process that was only frozen. The other records a stack for every promise.
 */
class LeanWorker extends Worker {
  protected static override createWorkflowCreator: (typeof Worker)['createWorkflowCreator'] = (
    bundle,
    options,
    log,
  ) => {
    globalHandlers.installed = true;
    return super.createWorkflowCreator(
      bundle,
      { ...options, debugMode: true, isolateExecutionTimeoutMs: undefined as never },
      log,
    );
  };
}

function sdkLogger(log: Logger): SdkLogger {
  const write = (level: LogLevel, message: string, meta: Record<string, unknown> = {}): void => {
    const fields = { workflow: meta.workflowId, detail: meta.error instanceof Error ? meta.error.message : meta.error };
    log[level === 'ERROR' ? 'error' : level === 'WARN' ? 'warn' : 'trace'](fields, message);
  };
  const at =
    (level: LogLevel) =>
    (message: string, meta?: Record<string, unknown>): void => {
      write(level, message, meta);
    };
  return { log: write, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}

export async function startWorker(
  target: TemporalTarget,
  bundle: Bundle,
  activities: object,
  log: Logger,
): Promise<RunningWorker> {
  // On a large machine V8 lets a heap grow to four times what is live, which a container's limit would not survive.
  setFlagsFromString('--heap-growing-percent=60');
  const metricsAddress = `${LOOPBACK}:${await freePort()}`;
  Runtime.install({
    logger: sdkLogger(log),
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} },
      metrics: {
        prometheus: {
          bindAddress: metricsAddress,
          useSecondsForDurations: true,
          unitSuffix: true,
          countersTotalSuffix: true,
        },
      },
    },
  });
  const connection = await NativeConnection.connect(target.connectionOptions);
  const worker = await LeanWorker.create({
    connection,
    namespace: target.namespace,
    taskQueue: bundle.taskQueue,
    workflowBundle: { code: bundle.code },
    activities,
    // Calls to dead clusters only wait, so there are enough slots that they cannot crowd out the healthy ones.
    maxConcurrentActivityTaskExecutions: 500,
    maxConcurrentWorkflowTaskExecutions: 40,
    maxConcurrentLocalActivityExecutions: 80,
    maxEagerActivityReservationsPerWorkflowTask: 3,
    maxCachedWorkflows: 1500, // About 130 KB each. A pass of any other begins with a replay.
    stickyQueueScheduleToStartTimeout: '5s',
    maxHeartbeatThrottleInterval: '4s',
    shutdownGraceTime: '5s',
    shutdownForceTime: '10s',
  });
  const done = worker.run().finally(() => connection.close().catch(() => undefined));
  return {
    done,
    metricsUrl: `http://${metricsAddress}/metrics`,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await done.catch(() => undefined); // A step cut short is repeated by the next worker.
    },
  };
}
