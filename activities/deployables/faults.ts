import { KubeError } from '../../kube/errors.ts';
import { recordEvent } from '../../kube/events.ts';
import { Problem } from '../../kube/problem.ts';
import type { Context } from './config.ts';
import type { Opened } from './gate.ts';
import { isLocal } from './names.ts';
import { writeHostStatus, writeStatus } from './status.ts';

export interface Fault {
  cause: string;
  message: string;
  blockedBy?: string;
  nextAction?: string;
}

export function faultOf({ reason, message, advice }: Problem): Fault {
  return { cause: reason, message: message.slice(0, 1000), ...advice };
}

/** A mistake of the user's goes into the Deployable's status. A failed request does not: it says nothing about it. */
export async function reportingFaults<T>({ hub }: Context, opened: Opened, step: () => Promise<T>): Promise<T | Fault> {
  try {
    return await step();
  } catch (error) {
    if (!(error instanceof Problem) || error instanceof KubeError) throw error;
    const { deployable } = opened;
    const { message } = faultOf(error);
    if (deployable.status?.reason !== message)
      await recordEvent(hub, deployable, { type: 'Warning', reason: 'Deploy', message });
    const { lastUpdateTime: _time, ...before } = deployable.status ?? {};
    await writeStatus(hub, deployable, { ...before, phase: 'Failed', reason: message });
    if (isLocal(deployable)) await writeHostStatus(hub, opened, { phase: 'Failed', reason: message });
    return faultOf(error);
  }
}
