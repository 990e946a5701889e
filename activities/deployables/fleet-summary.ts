import { isDeleting } from '../../kube/objects.ts';
import type { RemovalPlan } from './brake.ts';
import { faultOf, type Fault } from './faults.ts';
import type { DeployableStatus, UnitStatus } from './kinds.ts';
import { plural } from './names.ts';
import type { Policy } from './policy.ts';
import { lastGood, wantedRevision, whyBarred, type DeployableRecord } from './record.ts';
import { isReadyOn, stagesOf, type Gate, type RolloutPlan } from './stages.ts';
import type { Survey, Surveyed } from './survey.ts';

/** These keep history and status the same size at any number of clusters. */
const MAX_LISTED = 20;
const MAX_STATUS_CLUSTERS = 250;
const MAX_MESSAGE_LENGTH = 400;

/** Worst first. */
const STANDINGS = ['failed', 'offline', 'paused', 'updating', 'waiting', 'ready'] as const;
type Standing = (typeof STANDINGS)[number];

/** The first few of something, and how many there are. */
export interface Sample {
  count: number;
  first: string[];
}

export interface FleetSummary {
  /** The revision that the fleet is heading for. */
  revision?: string;
  goodRevisions: string[];
  /** Why the revision that the Deployable asks for is barred. */
  barred?: string;
  targets: number;
  clusters: Record<Standing, Sample>;
  stages: string[];
  gate?: Gate;
  refusal?: Fault;
  held?: Sample & { id: string };
  inGrace: Sample;
  /** Clusters whose works are on their way out. */
  removing: Sample;
  kept: string[];
  deadlineAt?: number;
  graceEndsAt?: number;
  pauseEndsAt?: number;
}

export interface Outcomes {
  /** Clusters that were given another revision just now. */
  written: Set<string>;
  errors: Map<string, string>;
}

export interface FleetState extends Outcomes {
  found: Survey;
  record: DeployableRecord;
  policy?: Policy;
  rollout: RolloutPlan;
  removals: RemovalPlan;
}

export const sample = (texts: string[]): Sample => ({ count: texts.length, first: texts.slice(0, MAX_LISTED) });

function standingOf(target: Surveyed, { record, rollout, written, errors }: FleetState): [Standing, string?] {
  const { name, away, offlineSince, state, message, revisions, refusal } = target;
  const wanted = wantedRevision(record) ?? record.current;
  if (away === 'paused') return isReadyOn(wanted, target) ? ['ready'] : ['paused', 'the cluster is paused'];
  if (away) return ['offline', `unreachable, ${offlineSince ? `last seen before ${offlineSince}` : 'never seen'}`];
  const error = errors.get(name) ?? (wanted === record.current ? refusal : undefined);
  if (error) return ['failed', error];
  if (isReadyOn(wanted, target)) return ['ready'];
  if (!revisions.includes(wanted ?? ''))
    return rollout.revisionFor(target) === wanted ? ['updating', 'the agent has not applied it yet'] : ['waiting'];
  return [!written.has(name) && (state === 'failed' || rollout.failed.has(name)) ? 'failed' : 'updating', message];
}

function removalNote({ name, works, away }: Surveyed, errors: Map<string, string>): string[] {
  // Nothing more can be done for these, and the agent finishes when it returns.
  if (away && works.every(isDeleting)) return [];
  return [`${name}: ${errors.get(name) ?? (away ? `the cluster is ${away}` : 'waiting for its agent')}`];
}

export function summarise(state: FleetState): { summary: FleetSummary; status: DeployableStatus } {
  const { found, record, policy, rollout, removals } = state;
  const rows = found.targets.map((target) => {
    const [standing, message] = standingOf(target, state);
    return { name: target.name, labels: target.labels, standing, message: message?.slice(0, MAX_MESSAGE_LENGTH) };
  });
  const groups = STANDINGS.map((standing) => [standing, rows.filter((row) => row.standing === standing)] as const);
  const clusters = Object.fromEntries(
    groups.map(([standing, group]) => [
      standing,
      standing === 'ready' || standing === 'waiting'
        ? { count: group.length, first: [] }
        : sample(group.map(({ name, message }) => `${name}: ${message ?? standing}`)),
    ]),
  ) as FleetSummary['clusters'];
  const staying = new Set([...removals.inGrace, ...(removals.held?.clusters ?? [])]);
  const leaving = found.unwanted.filter(({ name }) => !staying.has(name));
  const pauseEnds = [...found.targets, ...found.unwanted].flatMap(({ pausedUntil }) => pausedUntil ?? []).sort();
  const { refusal } = found;

  const summary: FleetSummary = {
    revision: wantedRevision(record),
    goodRevisions: record.good.toReversed(),
    barred: whyBarred(record, record.current),
    targets: rows.length,
    clusters,
    stages: (policy ? stagesOf(policy, rows) : []).map(
      ({ stage, members }) =>
        `${stage.name}: ${members.filter(({ standing }) => standing === 'ready').length}/${members.length} ready`,
    ),
    gate: rollout.gate,
    refusal: refusal && faultOf(refusal),
    held: removals.held && { id: removals.held.id, ...sample(removals.held.clusters) },
    inGrace: sample(removals.inGrace),
    removing: sample(leaving.flatMap((cluster) => removalNote(cluster, state.errors))),
    kept: record.kept ?? [],
    deadlineAt: rollout.deadlineAt,
    graceEndsAt: removals.graceEndsAt,
    pauseEndsAt: pauseEnds[0] === undefined ? undefined : Date.parse(pauseEnds[0]),
  };

  const unit = ({ standing, message }: (typeof rows)[number]): UnitStatus => {
    if (standing === 'ready') return { phase: 'Deployed' };
    return standing === 'failed' ? { phase: 'Failed', reason: message } : { phase: '', reason: standing, message };
  };
  const listed = groups.flatMap(([, group]) => group).slice(0, MAX_STATUS_CLUSTERS);
  const barred = summary.barred && `revision ${record.current ?? ''} is barred: ${summary.barred}`;
  const reason = refusal?.message ?? barred;
  const status = {
    phase: reason ? 'Failed' : 'Propagated',
    reason,
    message: `ready on ${clusters.ready.count} of ${plural(rows.length, 'cluster')}`,
    targetClusters: listed.length > 0 ? Object.fromEntries(listed.map((row) => [row.name, unit(row)])) : undefined,
    resourceStatus: {
      revision: summary.revision,
      lastGoodRevision: lastGood(record),
      clusters: Object.fromEntries(groups.map(([standing, group]) => [standing, group.length])),
      heldRemovals: removals.held,
    },
  };
  return { summary, status };
}
