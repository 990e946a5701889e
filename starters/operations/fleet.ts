import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Dependencies } from '../../activities/shared/dependencies.ts';
import { readHistory, type HistoryEntry } from '../../activities/shared/history.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import {
  INVALID_REQUEST,
  PAUSED_ANNOTATION,
  storeRequest,
  type RequestTarget,
} from '../../activities/shared/requests.ts';
import { Problem } from '../../kube/problem.ts';
import { sharedRead } from '../../kube/shared-read.ts';
import { familyNamed, FAMILIES } from '../../workers/families/index.ts';
import { isWorkflowId, type SignalledRequest, type Status } from '../../workflows/contract.ts';
import { describeIfExists } from '../temporal/binding.ts';
import { refOfRun, startOrWake, wakeIfRunning } from '../temporal/runs.ts';
import { idsOf, workflowIdOf, type WorkflowRef } from '../temporal/workflow-ids.ts';
import { outlastFleetWideSteps, outlastLostSteps, outlastSteps } from './pause-confirmation.ts';
import { notFound, statusOf } from './statuses.ts';

const POLL_MS = 100;
const PAUSE_CONFIRMATION_MS = 20_000;

export interface Receipt {
  /** The workflows that the request reached. */
  workflows: string[];
  /** For a pause: whether each has finished the step it was in, so that nothing more will be written. */
  confirmed?: boolean;
}

/** What can be asked of workflows. The CLI and REST are both thin layers over this. */
export class Fleet {
  private readonly outlastLostSteps = sharedRead(() => outlastLostSteps(this.temporal));
  private readonly outlastFleetWideSteps = sharedRead(() =>
    outlastFleetWideSteps(this.temporal, this.dependencies, Date.now() + PAUSE_CONFIRMATION_MS),
  );

  constructor(
    readonly temporal: Client,
    readonly dependencies: Dependencies,
    /** Where new workflows go. Only a process that has a workflow bundle can start them. */
    private readonly taskQueue?: string,
  ) {}

  /** The family and key behind an id. It says nothing of whether the workflow exists. */
  async resolve(id: string): Promise<WorkflowRef> {
    const [name = '', ...rest] = id.split(':');
    const family = familyNamed(name);
    if (!family || rest.join('') === '') {
      const prefixes = FAMILIES.map((known) => `${known.name}:`).join(', ');
      throw new Problem(
        INVALID_REQUEST,
        `${JSON.stringify(id.slice(0, 300))} is not a workflow id; these begin with ${prefixes}`,
      );
    }
    const shortened = id.includes('~') ? await describeIfExists(this.temporal, id) : undefined;
    return (shortened && refOfRun(shortened)) ?? { family, key: rest.join(':') };
  }

  /** Who asked for what. A cluster's pause holds each of its workflows, so it is part of their history too. */
  async history(target?: string): Promise<HistoryEntry[]> {
    const { store } = this.dependencies;
    if (target === undefined) return readHistory(store);
    if (!isWorkflowId(target)) return readHistory(store, [target, ...idsOf(target)]);
    const { family, key } = await this.resolve(target);
    return readHistory(store, [family.clusterOf(key) ?? [], `${family.name}:${key}`].flat());
  }

  async start(ref: WorkflowRef): Promise<void> {
    if (!this.taskQueue) throw new TypeError('This process has no workflow bundle');
    await startOrWake(this.temporal, this.taskQueue, ref);
  }

  async wake(target: string): Promise<Receipt> {
    const workflows = await this.wakeRunning(target);
    if (workflows.length === 0) throw notFound(target);
    return { workflows };
  }

  /** Stores a request in the cluster, which is what makes it binding, and then wakes the workflows it is for. */
  async request(target: string, request: SignalledRequest, by: string): Promise<Receipt> {
    if (!isWorkflowId(target) && request.name === 'detach') return this.request(`import:${target}`, request, by);
    await storeRequest(this.dependencies, await this.requestTargetOf(target, request), request, by);
    const workflows = await this.wakeRunning(target);
    return request.name === 'pause'
      ? { workflows, confirmed: await this.confirmPause(target, workflows) }
      : { workflows };
  }

  /** The first status that `isReached` accepts, or the last one seen before the timeout. */
  async waitFor(
    id: string,
    isReached: (status: Status) => boolean,
    timeoutMs: number,
    onStatus?: (status: Status) => void,
  ): Promise<Status | undefined> {
    const deadline = Date.now() + timeoutMs;
    for (let delayMs = POLL_MS / 4; ; delayMs = Math.min(delayMs * 1.5, POLL_MS * 10)) {
      const status = await statusOf(this.temporal, id);
      if (status) onStatus?.(status);
      if ((status && isReached(status)) || Date.now() >= deadline) return status;
      await sleep(delayMs);
    }
  }

  private async confirmPause(target: string, workflows: string[]): Promise<boolean> {
    const isHeld = ({ health, running }: Status): boolean => !running && (health === 'Paused' || health === 'Finished');
    const findings = await Promise.all([
      this.outlastLostSteps(),
      isWorkflowId(target) || this.outlastFleetWideSteps(),
      ...workflows.map((id) => outlastSteps(this.temporal, id, Date.now() + PAUSE_CONFIRMATION_MS)),
      ...workflows.map((id) => this.waitFor(id, isHeld, PAUSE_CONFIRMATION_MS).then((last) => last && isHeld(last))),
    ]);
    return findings.every(Boolean);
  }

  private async wakeRunning(target: string): Promise<string[]> {
    const ids = idsOf(target);
    const reached = await Promise.all(ids.map((id) => wakeIfRunning(this.temporal, id)));
    return ids.filter((_, index) => reached[index]);
  }

  private async requestTargetOf(target: string, { name }: SignalledRequest): Promise<RequestTarget> {
    if (!isWorkflowId(target))
      return { id: target, object: ManagedCluster.named(target), pauseAnnotation: PAUSED_ANNOTATION };
    const ref = await this.resolve(target);
    // A detach stored for something that Fleetwright does not manage would lie in wait for the day it does.
    if (name !== 'resume' && (await describeIfExists(this.temporal, workflowIdOf(ref)))?.status.name !== 'RUNNING')
      throw notFound(target);
    return { id: `${ref.family.name}:${ref.key}`, ...ref.family.requestTarget(ref.key) };
  }
}
