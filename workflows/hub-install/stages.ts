import type { Delivery, OperatorReport } from '../../activities/hub-install/feedback.ts';
import type { InstallFacts } from '../../activities/hub-install/install.ts';
import type { Explanation } from '../steps.ts';

export const UNREACHABLE_REASON = 'ClusterUnreachable';

/** What an install is waiting for. */
export interface Stage {
  phase: string;
  step: string;
  /** The cluster's own account of the wait. */
  message?: string;
  changedAt?: number;
  timeoutMs: number;
  /** What it means if the wait lasts too long. */
  trouble: Explanation;
  /** The trouble is certain, so the deadline does not matter. */
  hasFailed?: boolean;
}

type Wait = Omit<Stage, 'phase' | 'timeoutMs'>;

const HUB_PHASES = ['InstallingHub', 'UpgradingHub', 'Degraded'];

/** The reasons with which the condition of a ready hub turns Unknown. */
const UNHEARD_REASONS = [UNREACHABLE_REASON, 'Updating', 'Blocked'];

const isAtLatest = (report?: OperatorReport): boolean => report?.state === 'AtLatestKnown' && !report.isBehindChannel;

/** The gate for the MultiClusterHub, whose API exists only once OLM has installed the operator. */
export function isOperatorInstalled({ report, foreign }: Delivery<OperatorReport>): boolean {
  return isAtLatest(report) && foreign.length === 0;
}

/** Whether the hub was ready when last heard of, and has not been sent to another channel since. */
function wasReady({ condition, hasMoved }: InstallFacts): boolean {
  const isUnheard = condition?.status === 'Unknown' && UNHEARD_REASONS.includes(condition.reason ?? '');
  return !hasMoved && (condition?.status === 'True' || isUnheard);
}

function agentWait(name: string, delivery: Delivery<unknown>): Wait | undefined {
  const { work, changedAt, refusal, foreign, beforeAdoption, isApplied, report } = delivery;
  const wait = { step: 'Waiting for the agent to apply the work', changedAt };
  if (refusal) {
    const nextAction = 'Fix what the agent reports. It tries again by itself.';
    return {
      ...wait,
      hasFailed: true,
      message: refusal,
      trouble: { cause: 'Work not applied', blockedBy: work, nextAction },
    };
  }
  if (foreign.length > 0) {
    const first = beforeAdoption ? `, first set the Subscription's ${beforeAdoption} on the cluster. Then` : '';
    const nextAction = `To take it over${first}: kubectl annotate managedcluster ${name} fleetwright.io/hub-adopt=true`;
    return {
      ...wait,
      hasFailed: true,
      message: `Someone else made ${foreign.join(' and ')} on the cluster, so it is left as it is.`,
      trouble: { cause: 'Already exists on the cluster', blockedBy: foreign[0], nextAction },
    };
  }
  if (isApplied && report) return undefined;
  const nextAction = "Check that the cluster has joined, and its work agent's pod.";
  return { ...wait, trouble: { cause: 'Agent has not reported', blockedBy: work, nextAction } };
}

function olmWait({ operator: { report, subject, changedAt }, pin }: InstallFacts): Wait {
  const state = `The Subscription's state is ${report?.state || 'not set'}, with ${report?.installedCSV ?? 'nothing'} installed.`;
  return {
    step: 'Waiting for OLM to install the operator',
    message: report?.failure ?? report?.remark ?? state,
    changedAt,
    hasFailed: report?.failure !== undefined,
    trouble: {
      cause: report?.failure ? 'Operator install failed' : 'Operator install overdue',
      blockedBy: subject,
      nextAction:
        `On the cluster, check the InstallPlan, and that catalog ${pin?.source ?? ''} has channel ${pin?.channel ?? ''}. ` +
        'Annotation fleetwright.io/hub-channel on the ManagedCluster chooses another.',
    },
  };
}

function hubOperatorWait({ hub: { report, subject, changedAt } }: InstallFacts): Wait | undefined {
  if (!report || (report.state === 'Running' && !report.isBehindOperator)) return undefined;
  const hasFailed = report.state === 'Error' || report.state === 'UpdatingBlocked';
  const at = report.version ? ` at ${report.version}` : '';
  return {
    step: 'Waiting for the MultiClusterHub to run',
    message: [`Its phase is ${report.state || 'not set'}${at}.`, report.remark].filter(Boolean).join(' '),
    changedAt,
    hasFailed,
    trouble: {
      cause: hasFailed ? 'Hub failed' : 'Hub overdue',
      blockedBy: subject,
      nextAction: "On the cluster, check the MultiClusterHub's status and the pods in open-cluster-management.",
    },
  };
}

function hubPhase({ hub: { report }, condition }: InstallFacts): string {
  const previous = condition?.reason ?? '';
  if (report?.isBehindOperator || report?.state?.startsWith('Updating')) return 'UpgradingHub';
  if (report && report.state !== 'Running') return report.version ? 'Degraded' : 'InstallingHub';
  if (previous === 'UpgradingOperator') return 'UpgradingHub';
  return HUB_PHASES.includes(previous) ? previous : 'InstallingHub';
}

function preparationStage(name: string, facts: InstallFacts): Stage | undefined {
  if (facts.packageAbsence !== undefined) {
    return {
      phase: 'WaitingForPackage',
      step: 'Waiting for the package to name a channel',
      message: facts.packageAbsence,
      timeoutMs: facts.timeouts.package,
      trouble: {
        cause: 'Package not available',
        blockedBy: 'PackageManifest advanced-cluster-management',
        nextAction: "Set hubInstall.channel, or check the catalog and OLM's package server on this hub.",
      },
    };
  }
  if (!facts.lacksNamespace) return undefined;
  return {
    phase: 'InstallingOperator',
    step: "Waiting for the cluster's namespace on the hub",
    timeoutMs: facts.timeouts.operator,
    trouble: {
      cause: 'Cluster namespace missing',
      blockedBy: `Namespace ${name}`,
      nextAction: 'Import or accept the cluster.',
    },
  };
}

/** The first thing that is not done yet, or undefined for a ready hub. */
export function stageOf(name: string, facts: InstallFacts): Stage | undefined {
  const { operator, hub, timeouts, condition, hasMoved } = facts;
  const preparation = preparationStage(name, facts);
  if (preparation) return preparation;

  // Feedback lapses whenever a work is written. That alone does not take an install back to an earlier phase.
  const wasInstalled = wasReady(facts) || (!hasMoved && HUB_PHASES.includes(condition?.reason ?? ''));
  const operatorAgent = agentWait(name, operator);
  const isInstalled = hub.exists ? isAtLatest(operator.report) : isOperatorInstalled(operator);
  if (!(operator.report ? isInstalled : wasInstalled)) {
    const phase = hub.exists ? 'UpgradingOperator' : 'InstallingOperator';
    return { phase, timeoutMs: timeouts.operator, ...(operatorAgent ?? olmWait(facts)) };
  }

  const hubAgent = hub.exists || !operatorAgent ? agentWait(name, hub) : undefined;
  const hubOperator = hubOperatorWait(facts);
  const waits = [hubAgent, hubOperator, operatorAgent].filter((wait) => wait !== undefined);
  const wait = waits.find(({ hasFailed }) => hasFailed) ?? waits[0];
  if (!wait) return undefined;
  const phase = wasReady(facts) && !hubOperator ? 'Updating' : hubPhase(facts);
  return { phase, timeoutMs: wait === hubOperator ? timeouts.hub : timeouts.operator, ...wait };
}
