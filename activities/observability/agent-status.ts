import type { Condition } from '../../kube/conditions.ts';
import type { ObservabilityAddon } from './kinds.ts';

const MAX_MESSAGE_LENGTH = 1000;
/** What the ManagedClusterAddOn's schema accepts. */
const VALID_REASON = /^[A-Za-z]([\w,:]{0,200}\w)?$/;

const ADDON_TYPES = new Map([
  ['Available', 'Available'],
  ['Progressing', 'Progressing'],
  ['Deployed', 'Progressing'],
  ['Degraded', 'Degraded'],
  ['Disabled', 'Degraded'],
  ['NotSupported', 'Degraded'],
]);

export const INSTALLING: Condition = {
  type: 'Progressing',
  status: 'True',
  reason: 'ManifestWorkCreated',
  message: 'Addon Installing',
};

export interface AgentReport {
  state: 'running' | 'starting' | 'degraded';
  message?: string;
}

/** The agent's conditions under the ManagedClusterAddOn's types: the newest of each, oldest first. */
export function reportedConditions(resource: ObservabilityAddon | undefined): Condition[] {
  const timeOf = ({ lastTransitionTime }: Condition): number => Date.parse(lastTransitionTime ?? '') || 0;
  const byType = new Map<string, Condition>();
  for (const reported of (resource?.status?.conditions ?? []).toSorted((a, b) => timeOf(a) - timeOf(b))) {
    const type = ADDON_TYPES.get(reported.type);
    if (!type) continue;
    const { status, reason = '', message = '', lastTransitionTime } = reported;
    byType.delete(type);
    byType.set(type, {
      type,
      status: status === 'True' || status === 'False' ? status : 'Unknown',
      reason: VALID_REASON.test(reason) ? reason : reported.type,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      lastTransitionTime,
    });
  }
  return [...byType.values()];
}

/** What to merge into the ManagedClusterAddOn. An agent ends a state by no longer reporting it, so that is spelt out. */
export function conditionUpdates(existing: Condition[], reported: Condition[]): Condition[] {
  if (reported.length === 0) return [];
  const ended = existing.filter(
    ({ type, status, reason }) =>
      status === 'True' &&
      (type === 'Degraded' || reason === INSTALLING.reason) &&
      !reported.some((condition) => condition.type === type),
  );
  const over = { status: 'False', reason: 'NoLongerReported', message: 'The agent reports another state' } as const;
  return [...reported, ...ended.map(({ type }) => ({ type, ...over }))];
}

/** The newest state that holds. Undefined if the agent has never reported. */
export function agentReportOf(resource: ObservabilityAddon | undefined): AgentReport | undefined {
  const conditions = reportedConditions(resource);
  if (conditions.length === 0) return undefined;
  const { type, reason, message } = conditions.findLast(({ status }) => status === 'True') ?? {};
  if (type === 'Degraded') return { state: 'degraded', message };
  // Older agents never report Available.
  return type === 'Available' || reason === 'Deployed' ? { state: 'running' } : { state: 'starting', message };
}
