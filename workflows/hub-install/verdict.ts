import type { HubCondition } from '../../activities/hub-install/index.ts';
import type { InstallFacts } from '../../activities/hub-install/install.ts';
import type { Report } from '../contract.ts';
import type { Outcome } from '../outcome.ts';
import { stageOf, UNREACHABLE_REASON, type Stage } from './stages.ts';

export interface Verdict {
  outcome: Outcome;
  /** Missing if the ManagedCluster's condition is to stay as it is. */
  condition?: HubCondition;
}

function readyReport({ hub, operator }: InstallFacts): Report {
  const ready = { phase: 'Ready', step: 'Running' };
  const failure = operator.report?.failure;
  if (!failure) {
    const version = hub.report?.version;
    return { health: 'Ready', ...ready, message: `The hub is running${version ? ` version ${version}` : ''}.` };
  }
  return {
    health: 'Stuck',
    ...ready,
    cause: 'Operator cannot update',
    message: failure,
    blockedBy: operator.subject,
    nextAction: 'The hub is running. On the cluster, check its catalog and the channel.',
  };
}

/** A wait starts with the last write of its work, or when the hub stopped being ready. Both are kept in the cluster. */
function waitOutcome(stage: Stage, { condition }: InstallFacts, now: number): Outcome {
  const { phase, step, message, changedAt = 0, timeoutMs, trouble, hasFailed } = stage;
  const unreadySince = condition?.status === 'False' ? Date.parse(condition.lastTransitionTime ?? '') || now : now;
  const since = phase === 'Updating' ? changedAt || now : Math.max(changedAt, unreadySince);
  const wait = { phase, step, message, facts: { waitingSince: new Date(since).toISOString() } };
  if (hasFailed || now >= since + timeoutMs) return { report: { health: 'Stuck', ...wait, ...trouble } };
  return {
    report: { health: 'Progressing', ...wait },
    timers: [{ at: since + timeoutMs, summary: `Deadline for ${phase}` }],
  };
}

function progressOutcome(name: string, facts: InstallFacts, stage: Stage | undefined, now: number): Outcome {
  const outcome = stage ? waitOutcome(stage, facts, now) : { report: readyReport(facts) };
  if (facts.obstacle) {
    const { needsRetry, ...explanation } = facts.obstacle;
    const step = 'Leaving the works as they are';
    return { report: { health: 'Stuck', phase: 'Blocked', step, ...explanation }, retry: needsRetry };
  }
  if (!facts.isUnreachable || !facts.operator.exists) return outcome;
  return {
    report: {
      ...outcome.report,
      health: 'Stuck',
      cause: 'Cluster unreachable',
      message: 'The cluster is not available, so its last report may be out of date.',
      blockedBy: `ManagedCluster ${name}`,
      nextAction: 'Bring the cluster back; the install goes on from where it is.',
    },
  };
}

/** The status says whether the hub runs, and the reason and message say what the workflow says. */
function conditionFor(facts: InstallFacts, stage: Stage | undefined, report: Report): HubCondition | undefined {
  const { phase, step, health, cause, message } = report;
  const isUpdating = stage?.phase === 'Updating';
  // A routine change, such as a new pull secret, should not make a whole fleet's conditions blink.
  if (isUpdating && health === 'Progressing' && facts.condition?.reason === 'Ready') return undefined;
  const text = phase === 'Ready' && !cause ? message : [cause ?? step, message].filter(Boolean).join(': ');
  const base = { reason: phase, message: text ?? step };
  if (stage && !isUpdating) return { status: 'False', ...base };
  if (facts.isUnreachable) return { ...base, status: 'Unknown', reason: UNREACHABLE_REASON };
  // A work that is not applied has no feedback, so the hub could fail unseen for as long as that lasts.
  const isUnheard = isUpdating && !facts.hub.report && (health === 'Stuck' || facts.condition?.status === 'Unknown');
  return { status: isUnheard ? 'Unknown' : 'True', ...base };
}

/** What the facts mean, for the workflow's status and for the ManagedCluster's condition. */
export function verdictOf(name: string, facts: InstallFacts, now: number): Verdict {
  const stage = stageOf(name, facts);
  const outcome = progressOutcome(name, facts, stage, now);
  outcome.report.facts = {
    ...outcome.report.facts,
    version: facts.hub.report?.version,
    operator: facts.operator.report?.installedCSV,
    channel: facts.pin?.channel,
    catalog: facts.pin?.source,
  };
  const condition = conditionFor(facts, stage, outcome.report);
  const isNew = (['status', 'reason', 'message'] as const).some((key) => condition?.[key] !== facts.condition?.[key]);
  return { outcome, condition: isNew ? condition : undefined };
}
