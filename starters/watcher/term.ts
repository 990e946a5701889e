import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { Dependencies } from '../../activities/shared/dependencies.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { WriteLog } from '../../kube/write-log.ts';
import type { EnabledFamily } from '../../workers/config.ts';
import type { Logger } from '../../workers/log.ts';
import { explainTemporal } from '../temporal/connection.ts';
import { awaitWorker, refOfRun, startOrWake, takeOver, wakeIfRunning } from '../temporal/runs.ts';
import { FLEET_QUERY, quoted, RUNNING_QUERY } from '../temporal/search-attributes.ts';
import { workflowIdOf, type WorkflowRef } from '../temporal/workflow-ids.ts';
import type { RightOfWay } from './right-of-way.ts';
import { Router } from './router.ts';
import { openWatches, type Subscription } from './shared-watches.ts';
import type { Trigger } from './trigger.ts';
import { WakeQueue } from './wake-queue.ts';

/** Past this, work in bulk goes on without the worker that it was waiting for. */
const WORKER_PATIENCE_MS = 1500;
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
  rightOfWay: RightOfWay;
  log: Logger;
  /** Called once every wanted workflow is queued to start. */
  onWatching: () => void;
}

interface Known extends WorkflowRef {
  /** As far as this watcher knows. It decides only how the workflow is woken, never whether. */
  runsOn?: 'this build' | 'another build';
}

/** What the watcher does for as long as it leads: keep every wanted workflow running on this build, and wake it. */
export class Term {
  private readonly routers = new Map<string, Router>();
  private readonly workflows = new Map<string, Known>();
  private readonly wakes: WakeQueue;

  constructor(
    private readonly options: TermOptions,
    private readonly signal: AbortSignal,
  ) {
    this.wakes = new WakeQueue(
      {
        send: (id) => this.send(id),
        awaitWorker: (id) => awaitWorker(options.temporal, id, WORKER_PATIENCE_MS),
        rightOfWay: options.rightOfWay,
        onError: (workflow, error) =>
          options.log.warn({ workflow, error: explainTemporal(error) }, 'cannot wake a workflow; retrying'),
      },
      signal,
    );
  }

  /** Ends only by throwing, which it does when the signal aborts. */
  async serve(): Promise<never> {
    const { hub, families, log } = this.options;
    const startedAt = Date.now();
    for (const { family, dependencies, config } of families) await family.prepare?.(dependencies, config);
    const subscriptions = families.flatMap((family) => this.subscribe(family));
    const [runs] = await Promise.all([this.list(RUNNING_QUERY), openWatches(hub, subscriptions, this.signal, log)]);

    for (const run of runs) await this.adopt(run);
    const listed = families.flatMap(({ family }) =>
      (this.routers.get(family.name)?.finishListing() ?? []).map((found) => ({ family, ...found })),
    );
    for (const { family, key } of listed.sort((a, b) => b.rank - a.rank)) {
      const [id, { runsOn }] = this.lookUp({ family, key });
      if (runsOn === 'this build') this.wakes.addRecheck(id);
      else this.wakes.addBulk(id);
    }
    log.info({ running: runs.length }, 'watching the hub');
    this.options.onWatching();
    return this.sweep(startedAt);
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

  private lookUp(ref: WorkflowRef): [id: string, known: Known] {
    const id = workflowIdOf(ref);
    const known = this.workflows.get(id) ?? ref;
    this.workflows.set(id, known);
    return [id, known];
  }

  private wake(ref: WorkflowRef): void {
    const [id, { runsOn }] = this.lookUp(ref);
    if (runsOn) this.wakes.addChange(id);
    else this.wakes.addBulk(id);
  }

  private async send(id: string): Promise<void> {
    const { temporal, taskQueue } = this.options;
    const known = this.workflows.get(id);
    const router = known && this.routers.get(known.family.name);
    if (!known || !router) return;
    if (known.runsOn === 'another build') {
      const wasReplaced = await takeOver(temporal, taskQueue, known);
      known.runsOn = 'this build';
      if (wasReplaced) return;
    }
    if (router.isWanted(known.key)) {
      await startOrWake(temporal, taskQueue, known);
      known.runsOn ??= 'this build';
    } else if (!(await wakeIfRunning(temporal, id)) && !router.isWanted(known.key)) {
      router.noteClosed(known.key);
      this.workflows.delete(id);
    }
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
    const [id, known] = this.lookUp(ref);
    const runsOn = run.taskQueue === taskQueue ? 'this build' : 'another build';
    if (runsOn === 'another build' && known.runsOn !== runsOn) this.wakes.addBulk(id);
    known.runsOn = runsOn;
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
    for await (const run of this.options.temporal.workflow.list({ query: `${query} AND ${FLEET_QUERY}` }))
      runs.push(run);
    return runs;
  }
}
