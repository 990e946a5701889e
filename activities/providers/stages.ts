import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import PQueue from 'p-queue';
import type { KubeClient } from '../../kube/client.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { inDependencyOrder } from '../../kube/order.ts';
import { Problem } from '../../kube/problem.ts';
import type { ProviderContext } from './context.ts';
import { converge, type Converged } from './converge.ts';
import { identityOf, isCertManagerObject, isCrd, isDeployment, isNamespace } from './names.ts';
import { CONCURRENCY, listOwned, type Claim } from './ownership.ts';
import { waitOf } from './readiness.ts';
import type { Stage } from './record.ts';

/** A new CRD is usually established within moments. One that is not wakes the workflow when it is. */
const ESTABLISH_PATIENCE_MS = 2000;
const ESTABLISH_CHECK_MS = 40;

export interface StageResult {
  failures: Problem[];
  waits: Problem[];
  written: Converged[];
}

export function stageOf(object: KubeObject): Stage {
  if (isCrd(object) || isNamespace(object)) return 'crds';
  return isDeployment(object) ? 'deployments' : 'objects';
}

/** Certificates take time to issue, and no pod starts without its own, so they lead. */
function groupsOf(objects: KubeObject[]): KubeObject[][] {
  const others = objects.filter((object) => !isCertManagerObject(object));
  return [objects.filter(isCertManagerObject), ...inDependencyOrder(others)];
}

/** What a change to a CRD's status leaves as it is. */
const editsOf = ({ metadata }: KubeObject): unknown => [
  metadata.uid,
  metadata.generation,
  metadata.labels,
  metadata.annotations,
];

async function afterEstablishing(hub: KubeClient, applied: KubeObject, deadline: number): Promise<KubeObject> {
  let live = applied;
  for (let delayMs = 0; waitOf(live) && (delayMs === 0 || Date.now() < deadline); delayMs = ESTABLISH_CHECK_MS) {
    await sleep(delayMs);
    live = (await hub.get(applied)) ?? live;
  }
  return live;
}

/** Applies one stage's objects, each despite the failures of others. Those unchanged since last time cost no request. */
export async function applyStage(
  { hub, verified }: ProviderContext,
  claim: Claim,
  revision: string,
  objects: KubeObject[],
): Promise<StageResult> {
  const owned = await listOwned(hub, claim.key, objects);
  const markOf = (live?: KubeObject): string => [revision, live?.metadata.uid, live?.metadata.resourceVersion].join();
  const queue = new PQueue({ concurrency: CONCURRENCY });
  // The server establishes CRDs one by one, and each look at one is costly, so they are awaited in turn.
  const establishing = new PQueue({ concurrency: 1 });
  let deadline: number | undefined;
  const result: StageResult = { failures: [], waits: [], written: [] };

  async function settle(object: KubeObject): Promise<{ wait?: Problem; failure?: Problem }> {
    const identity = identityOf(object);
    if (verified.get(identity) === markOf(owned.get(identity))) return {};
    const mayExist =
      owned.has(identity) ||
      isNamespace(object) ||
      claim.inventory.some((entry) => entry.metadata.uid && identityOf(entry) === identity);
    try {
      const converged = await queue.add(() => converge(hub, claim, object, mayExist));
      if (converged.isWritten) result.written.push(converged);
      const { after } = converged;
      if (isCrd(after)) await queue.onIdle();
      const live = isCrd(after)
        ? await establishing.add(() => afterEstablishing(hub, after, (deadline ??= Date.now() + ESTABLISH_PATIENCE_MS)))
        : after;
      const wait = waitOf(live);
      if (!wait && isDeepStrictEqual(editsOf(after), editsOf(live))) verified.set(identity, markOf(live));
      return { wait };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      return {
        failure: new Problem(error.reason, error.message, { blockedBy: describeObject(object), ...error.advice }),
      };
    }
  }

  for (const group of groupsOf(objects)) {
    for (const { wait, failure } of await Promise.all(group.map(settle))) {
      if (wait) result.waits.push(wait);
      if (failure) result.failures.push(failure);
    }
  }
  return result;
}
