import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { LEADER_WORKFLOW_ID, type Status } from '../../workflows/contract.ts';
import { describeIfExists } from '../temporal/binding.ts';
import type { LeaderNote } from '../watcher/leadership.ts';
import { countAll, listAll, listPage, NO_WORKER, statusesOf, statusOf, type Filter } from './statuses.ts';

const MAX_EXPLAINED_GROUPS = 30;
const ACTIVITY_STARTED = 2;

/** A status with the address of its workflow in the Web UI, if that is known. */
export interface Explained extends Status {
  link?: string;
}

/** The workflows of one family that share a cause. */
export interface CauseGroup {
  cause: string;
  family: string;
  health: Status['health'];
  workflows: string[];
  /** The one that has had this cause longest. Only this one is asked for its details. */
  example: Explained;
}

/** Something wrong with Fleetwright itself, which makes every status out of date. */
export interface Fault {
  cause: string;
  nextAction: string;
}

export interface Diagnosis {
  faults: Fault[];
  groups: CauseGroup[];
  total: number;
}

interface Installation {
  faults: Fault[];
  withLink: (status: Status) => Explained;
}

async function inspectInstallation(temporal: Client): Promise<Installation> {
  const seat = (await describeIfExists(temporal, LEADER_WORKFLOW_ID))?.raw.pendingActivities?.[0];
  const note = seat?.heartbeatDetails?.payloads?.[0];
  const webUi = note && defaultPayloadConverter.fromPayload<LeaderNote>(note).webUi;
  const isLed = Number(seat?.state) === ACTIVITY_STARTED;
  return {
    faults: isLed
      ? []
      : [
          {
            cause: 'No watcher is leading',
            nextAction: 'Start `fleetwright run`. Until then, changes on the hub go unnoticed.',
          },
        ],
    withLink: (status) => ({
      ...status,
      link:
        webUi &&
        `${webUi.replace(/\/$/, '')}/namespaces/${encodeURIComponent(temporal.options.namespace)}/workflows/${encodeURIComponent(status.id)}`,
    }),
  };
}

/** Why a workflow, or each of a cluster's, is where it is. */
export async function explainTarget(
  temporal: Client,
  target: string,
): Promise<{ faults: Fault[]; items: Explained[] }> {
  const [{ faults, withLink }, statuses] = await Promise.all([
    inspectInstallation(temporal),
    statusesOf(temporal, target),
  ]);
  return { faults, items: statuses.map(withLink) };
}

function groupByCause(statuses: Status[]): CauseGroup[] {
  const groups = new Map<string, CauseGroup>();
  for (const status of statuses.toSorted((a, b) => a.since.localeCompare(b.since))) {
    const { family, health, id } = status;
    if (health === 'Ready' || health === 'Finished') continue;
    const cause = status.cause ?? (health === 'Paused' ? 'Paused' : status.step);
    const key = [family, health, cause].join();
    const group = groups.get(key) ?? { cause, family, health, workflows: [], example: status };
    groups.set(key, group).get(key)?.workflows.push(id);
  }
  const isStuck = (group: CauseGroup): number => Number(group.health === 'Stuck');
  return [...groups.values()].sort((a, b) => isStuck(b) - isStuck(a) || b.workflows.length - a.workflows.length);
}

/** Everything that is not ready, grouped by cause. It lists only those, and asks one workflow of each group. */
export async function explainFleet(temporal: Client, filter: Filter): Promise<Diagnosis> {
  const [{ faults, withLink }, unready, total] = await Promise.all([
    inspectInstallation(temporal),
    listAll(temporal, { ...filter, isUnready: true }),
    countAll(temporal, filter),
  ]);
  const groups = groupByCause(unready);
  // With nothing to explain one workflow is asked all the same, since only an answer shows that a worker is alive.
  const asked =
    groups.length > 0
      ? groups.slice(0, MAX_EXPLAINED_GROUPS).map(({ example }) => example)
      : (await listPage(temporal, filter, 1)).items;
  const answers = await Promise.all(asked.map(({ id }) => statusOf(temporal, id)));
  const silent = answers.find((answer) => answer?.cause === NO_WORKER);
  if (silent) faults.push({ cause: NO_WORKER, nextAction: silent.nextAction ?? '' });
  for (const [index, group] of groups.entries()) {
    const answer = answers[index];
    group.example = withLink(answer && answer.cause !== NO_WORKER ? answer : group.example);
  }
  return { faults, groups, total: Math.max(total, unready.length) };
}
