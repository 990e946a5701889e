import { asyncLocalStorage, Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import { hasStatus } from '../kube/errors.ts';
import { asProblem } from '../kube/problem.ts';
import { Transport } from '../kube/transport.ts';
import type { RightOfWay } from '../starters/watcher/right-of-way.ts';
import { fenced, refuseIfOvertaken } from './fence.ts';
import type { Logger } from './log.ts';
import { stepSeconds } from './metrics.ts';

const HEARTBEAT_MS = 4000;
const MAX_MESSAGE_LENGTH = 2000;

type Activity = (...args: unknown[]) => Promise<unknown>;

/** A failure with neither stack nor cause: those would enter history, and can quote whatever was being handled. */
function toFailure(error: unknown): ApplicationFailure {
  const { reason, message, advice } = asProblem(error);
  const failure = ApplicationFailure.create({
    type: reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    details: [advice],
    nonRetryable: !hasStatus(error, 409, 429, 500, 502, 503, 504),
    category: ApplicationFailureCategory.BENIGN, // It is logged here, once.
  });
  failure.stack = '';
  return failure;
}

function guard(activity: Activity, log: Logger): Activity {
  return async (...args) => {
    const context = Context.current();
    const { isLocal, activityType, workflowExecution } = context.info;
    // Heartbeats let Temporal notice a dead worker in seconds, without cutting short a slow step.
    const heartbeat = isLocal ? undefined : setInterval(context.heartbeat, HEARTBEAT_MS);
    const stopTimer = stepSeconds.startTimer({ step: activityType });
    try {
      const result = await fenced(context, () => activity(...args));
      stopTimer({ outcome: 'ok' });
      return result;
    } catch (error) {
      stopTimer({ outcome: 'failed' });
      log.warn({ workflow: workflowExecution?.workflowId, step: activityType, error }, 'step failed');
      throw toFailure(error);
    } finally {
      clearInterval(heartbeat);
    }
  };
}

/** All activities as one set, each made safe for history, and kept from writing once it has been overtaken. */
export function guardActivities(sets: object[], rightOfWay: RightOfWay, log: Logger): Record<string, Activity> {
  Transport.beforeWrite = refuseIfOvertaken;
  Transport.turnToWrite = () => {
    const workflow = asyncLocalStorage.getStore()?.info.workflowExecution;
    return workflow && rightOfWay.turnOf(workflow.workflowId);
  };
  const guarded: Record<string, Activity> = {};
  for (const [name, activity] of sets.flatMap((set) => Object.entries(set as Record<string, Activity>))) {
    if (name in guarded) throw new Error(`Two families have an activity named ${name}`);
    guarded[name] = guard(activity, log);
  }
  return guarded;
}
