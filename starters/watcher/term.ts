import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { Dependencies } from '../../activities/shared/dependencies.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { WriteLog } from '../../kube/write-log.ts';
import type { EnabledFamily } from '../../workers/config.ts';
import type { Logger } from '../../workers/log.ts';
import { explainTemporal } from '../temporal/connection.ts';
import { FLEET_QUERY, refOfRun, RUNNING_QUERY, startOrWake, takeOver, wakeIfRunning } from '../temporal/runs.ts';
import { quoted } from '../temporal/search-attributes.ts';
import { workflowIdOf, type WorkflowRef } from '../temporal/workflow-ids.ts';
import { Router } from './router.ts';
import { openWatches, type Subscription } from './shared-watches.ts';
import type { Trigger } from './trigger.ts';
import { WakeQueue } from './wake-queue.ts';

/** The pace of catching up on changes missed while nobody led. Slow enough that new changes never queue behind it. */
const CATCH_UP_SPACING_MS = 40;
const FIRST_SWEEP_MS = 3000;
const SWEEP_MS = 10_000;
/** Temporal's listings lag behind its workflows. */
const LISTING_LAG_MS = 10_000;

export interface WatchedFamily extends EnabledFamily {
  dependencies: Dependencies;
  writeLog: WriteLog;
}

export interface TermOptions {
  hub: KubeClient;
  temporal: Client;
  taskQueue: string;
  families: WatchedFamily[];
  log: Logger;
  /** Called once every wanted workflow is queued to start. */
  onWatching: () => void;
}

/** What the watcher does for as long as it leads: keep every wanted workflow running on this build, and wake it. */
export class Term {
  private readonly routers = new Map<string, Router>();
  private readonly wakes: WakeQueue;

  constructor(
    private readonly options: TermOptions,
    private readonly signal: AbortSignal,
  ) {
    this.wakes = new WakeQueue(signal, (workflow, error) => {
      options.log.warn({ workflow, error: explainTemporal(error) }, 'cannot wake a workflow; retrying');
    });
  }

  /** Ends only by throwing, which it does when the signal aborts. */
  async serve(): Promise<never> {
    const { hub, families, log } = this.options;
    const startedAt = Date.now();
    for (const { family, dependencies, config } of families) await family.prepare?.(dependencies, config);
    const subscriptions = families.flatMap((family) => this.subscribe(family));
    const [runs] = await Promise.all([this.list(RUNNING_QUERY), openWatches(hub, subscriptions, this.signal, log)]);

    const running = new Set(runs.map((run) => run.workflowId));
    for (const run of runs) await this.adopt(run);
    const catchUps = families.map(async ({ family }) => {
      const refs = (this.routers.get(family.name)?.finishListing() ?? []).map((key) => ({ family, key }));
      for (const ref of refs) if (!running.has(workflowIdOf(ref))) this.wake(ref);
      const known = new Set(
        runs.filter((run) => run.taskQueue === this.options.taskQueue).map((run) => run.workflowId),
      );
      for (const ref of refs.filter((candidate) => known.has(workflowIdOf(candidate)))) {
        this.wake(ref);
        await sleep(CATCH_UP_SPACING_MS * families.length, undefined, { signal: this.signal });
      }
    });
    log.info({ running: running.size }, 'watching the hub');
    this.options.onWatching();
    const [never] = await Promise.all([this.sweep(startedAt), ...catchUps]);
    return never;
  }

  private subscribe({ family, config, dependencies, writeLog }: WatchedFamily): Subscription[] {
    const router = new Router(writeLog, (key) => {
      this.wake({ family, key });
    });
    this.routers.set(family.name, router);
    for (const key of family.fixedKeys?.(config) ?? []) router.want(key);
    const subscription = (trigger: Trigger): Subscription => ({ trigger, handlers: router.handlersFor(trigger) });
    return family
      .triggers(dependencies, config, {
        signal: this.signal,
        wake: (key) => {
          router.wake(key);
        },
        add: (trigger, until) => {
          const signal = until ? AbortSignal.any([this.signal, until]) : this.signal;
          void openWatches(this.options.hub, [subscription(trigger)], signal, this.options.log);
        },
      })
      .map(subscription);
  }

  private wake(ref: WorkflowRef): void {
    const { temporal, taskQueue } = this.options;
    const router = this.routers.get(ref.family.name);
    const id = workflowIdOf(ref);
    this.wakes.add(id, async () => {
      if (router?.isWanted(ref.key)) await startOrWake(temporal, taskQueue, ref);
      else if (!(await wakeIfRunning(temporal, id))) router?.noteClosed(ref.key);
    });
  }

  private async adopt(run: WorkflowExecutionInfo): Promise<void> {
    const { temporal, taskQueue, log } = this.options;
    const ref = refOfRun(run);
    const router = ref && this.routers.get(ref.family.name);
    if (!ref || !router) {
      // Its state is in the cluster, so it resumes where it was if the family is enabled again.
      log.info({ workflow: run.workflowId }, 'ending a workflow whose family is not enabled');
      await temporal.workflow
        .getHandle(run.workflowId, run.runId)
        .terminate('Its family is not enabled')
        .catch(() => undefined);
      return;
    }
    router.noteRunning(ref.key);
    if (run.taskQueue !== taskQueue)
      this.wakes.add(`take over ${run.workflowId}`, () => takeOver(temporal, taskQueue, ref));
  }

  /** Finds, by listing alone, runs that another build has started since and runs that someone has ended. */
  private async sweep(startedAt: number): Promise<never> {
    for (let since = startedAt, delayMs = FIRST_SWEEP_MS; ; delayMs = SWEEP_MS) {
      await sleep(delayMs, undefined, { signal: this.signal });
      const sweptAt = Date.now();
      const closedSince = `CloseTime > ${quoted(new Date(since - LISTING_LAG_MS).toISOString())}`;
      try {
        for (const run of await this.list(`${RUNNING_QUERY} AND TaskQueue != ${quoted(this.options.taskQueue)}`))
          await this.adopt(run);
        for (const run of await this.list(
          `ExecutionStatus IN ('Terminated', 'Canceled', 'Failed', 'TimedOut') AND ${closedSince} AND TaskQueue = ${quoted(this.options.taskQueue)}`,
        )) {
          const ref = refOfRun(run);
          if (ref) this.routers.get(ref.family.name)?.wake(ref.key);
        }
        since = sweptAt;
      } catch (error) {
        this.options.log.warn({ error: explainTemporal(error) }, 'cannot list workflows; retrying');
      }
    }
  }

  private async list(query: string): Promise<WorkflowExecutionInfo[]> {
    const runs = [];
    for await (const run of this.options.temporal.workflow.list({ query: `${FLEET_QUERY} AND ${query}` }))
      runs.push(run);
    return runs;
  }
}
