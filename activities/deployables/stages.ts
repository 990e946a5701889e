import type { StringMap } from '../../kube/objects.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import { plural } from './names.ts';
import { amountOf, opensAt, type Policy, type Stage } from './policy.ts';
import type { Readiness } from './readiness.ts';
import { bar, lastGood, markGood, wantedRevision, whyBarred, type DeployableRecord, type Progress } from './record.ts';

/** An agent's first attempt often fails, as when a CRD is not yet established. */
const FAILURE_PATIENCE_MS = 30_000;

/** Without a rollout there is no budget, and in a large fleet some cluster is always failing. */
const GOOD_SHARE = 0.9;

export interface Target extends Readiness {
  name: string;
  labels?: StringMap;
  away?: 'offline' | 'paused';
  /** The revisions on its works: more than one only halfway through a write. */
  revisions: string[];
  /** The next move is Fleetwright's, so the time that passes is not the cluster's fault. */
  isOwedWrite?: boolean;
  /** Why the current revision cannot be rendered for it. */
  refusal?: string;
  skipsQueue?: boolean;
}

export interface Gate {
  kind: 'approval' | 'window' | 'offline' | 'empty' | 'selection' | 'batch' | 'soak';
  stage: string;
  until?: number;
}

export interface RolloutPlan {
  /** The revision that each cluster should have now. Undefined leaves it alone. */
  revisionFor: (target: Target) => string | undefined;
  /** What holds the rollout, while one is under way. */
  gate?: Gate;
  /** When the next unready cluster counts as failed. */
  deadlineAt?: number;
  failed: Set<string>;
}

export interface Staged {
  stage: Stage;
  members: Target[];
}

/** A cluster belongs to the first stage that selects it. The rest follow the last stage, at its pace. */
export function stagesOf<T extends Pick<Target, 'labels'>>(
  { stages }: Policy,
  targets: T[],
): { stage: Stage; members: T[] }[] {
  const rest = { ...(stages.at(-1) as Stage), name: '(rest)', selector: {} };
  const groups = [...stages, rest].map((stage) => ({ stage, members: [] as T[] }));
  for (const target of targets)
    groups.find(({ stage }) => matchesSelector(stage.selector, target.labels))?.members.push(target);
  return groups.filter(({ stage, members }) => stage !== rest || members.length > 0);
}

export function isReadyOn(revision: string | undefined, { revisions, state }: Target): boolean {
  return state === 'ready' && revisions.length === 1 && revisions[0] === revision;
}

/** One revision's way through the stages. It edits `progress` as it goes. */
class Rollout {
  readonly admitted = new Set<string>();
  readonly failed = new Map<string, string>();
  deadlineAt?: number;
  private readonly failingBefore: Map<string, number>;
  private readonly unwritable = new Set<string>();

  constructor(
    private readonly revision: string,
    private readonly policy: Policy,
    private readonly progress: Progress,
    private readonly targets: Target[],
    private readonly now: number,
  ) {
    const earlier = new Map(Object.entries(progress.unready));
    this.failingBefore = new Map(Object.entries(progress.failing ?? {}));
    progress.unready = {};
    progress.failing = undefined;
    for (const target of targets.filter(({ revisions }) => revisions.includes(revision))) {
      this.admitted.add(target.name);
      if (target.away || isReadyOn(revision, target)) continue;
      this.await(target, target.isOwedWrite ? now : (earlier.get(target.name) ?? now));
    }
    const unwritten = new Map(Object.entries(progress.unwritten ?? {}));
    for (const target of targets) {
      if (!unwritten.get(target.name)?.isOverdue || target.away || isReadyOn(revision, target)) continue;
      this.unwritable.add(target.name);
      this.failed.set(target.name, 'its works could not be written in time');
    }
  }

  get isOverBudget(): boolean {
    return this.failed.size > amountOf(this.policy.maxFailed, this.targets.length);
  }

  /** Admits the clusters whose turn it is. Returns the first thing in the way, or nothing once every stage has passed. */
  advance(isUnsettled: boolean): Gate | undefined {
    const { policy, progress, targets } = this;
    const all = stagesOf(policy, targets);
    // Empty stages at the end protect no cluster.
    const stages = all.slice(0, all.findLastIndex(({ members }) => members.length > 0) + 1);
    const isAhead = ({ stage }: Staged): boolean => !progress.passed.includes(stage.name);
    let away = 0;
    let gate: Gate | undefined;
    for (const staged of stages) {
      const { stage, members } = staged;
      away += members.filter((member) => member.away).length;
      if (!isAhead(staged)) {
        this.admit(staged); // Clusters that were away, or have joined since.
        continue;
      }
      // A stage with no cluster in reach proves nothing about the revision.
      const isBlind = members.every((member) => member.away) && (staged !== stages.at(-1) || stages.length === 1);
      const isTooQuiet = isBlind || away > amountOf(policy.maxOffline, targets.length);
      if (members.length === 0) gate = { kind: 'empty', stage: stage.name };
      else if (stage.approval && !Object.hasOwn(progress.approvals, stage.name))
        gate = { kind: 'approval', stage: stage.name };
      else if (isTooQuiet) gate = { kind: 'offline', stage: stage.name };
      else gate = this.admit(staged) ?? this.soak(stage);
      if (isUnsettled) gate ??= { kind: 'selection', stage: stage.name };
      if (gate) break;
      progress.passed.push(stage.name);
    }
    if (isUnsettled) gate ??= { kind: 'selection', stage: (all.find(isAhead) ?? all.at(-1))?.stage.name ?? '' };
    if (gate?.kind !== 'soak' && gate?.kind !== 'selection') progress.soak = undefined;
    progress.nextApproval = stages.filter(isAhead).find(({ stage }) => stage.approval)?.stage.name;
    return gate;
  }

  private await(target: Target, since: number): void {
    if (this.policy.isRollingUpdate) return;
    const { progressDeadline } = this.policy;
    const hasFailed = target.state === 'failed' && target.revisions.includes(this.revision);
    let failsAt = since + progressDeadline;
    if (hasFailed) {
      const failingSince = this.failingBefore.get(target.name) ?? this.now;
      (this.progress.failing ??= {})[target.name] = failingSince;
      failsAt = Math.min(failsAt, failingSince + FAILURE_PATIENCE_MS);
    }
    this.progress.unready[target.name] = since;
    if (failsAt <= this.now) this.failed.set(target.name, target.message ?? 'it did not become ready in time');
    else this.deadlineAt = Math.min(this.deadlineAt ?? failsAt, failsAt);
  }

  private admit({ stage, members }: Staged): Gate | undefined {
    const until = stage.window && opensAt(stage.window, this.now);
    // These take no place in the batch, but their writes are still tried.
    for (const { name } of members) if (until === undefined && this.unwritable.has(name)) this.admitted.add(name);
    const open = members.filter(
      (member) => !member.away && !isReadyOn(this.revision, member) && !this.failed.has(member.name),
    );
    if (open.length === 0) return undefined;
    const queue = open.filter(({ name }) => !this.admitted.has(name));
    if (until !== undefined && queue.length > 0) return { kind: 'window', stage: stage.name, until };

    let room = Math.ceil(amountOf(stage.batch, members.length)) - (open.length - queue.length);
    for (const target of queue) {
      if (target.refusal && !this.policy.isRollingUpdate) this.failed.set(target.name, target.refusal);
      else if (target.skipsQueue || room-- > 0) {
        this.admitted.add(target.name);
        this.await(target, this.now);
      }
    }
    return open.every(({ name }) => this.failed.has(name)) ? undefined : { kind: 'batch', stage: stage.name };
  }

  private soak({ name, soak }: Stage): Gate | undefined {
    if (this.progress.soak?.stage !== name) this.progress.soak = { stage: name, since: this.now };
    const until = this.progress.soak.since + soak;
    return until > this.now ? { kind: 'soak', stage: name, until } : undefined;
  }
}

/**
 * Decides which revision each cluster gets now, and notes progress, success or failure in `record`. With `isUnsettled`,
 * clusters that are missing from `targets` may return, so no stage is passed without them.
 */
export function planRollout(
  record: DeployableRecord,
  policy: Policy | undefined,
  targets: Target[],
  now: number,
  isUnsettled = false,
): RolloutPlan {
  const { current } = record;
  const everywhere = (): RolloutPlan => ({ revisionFor: () => wantedRevision(record), failed: new Set() });
  if (!current || targets.length === 0 || current === lastGood(record) || whyBarred(record, current) !== undefined)
    return everywhere();
  const inReach = targets.filter(({ away }) => !away);
  const ready = inReach.filter((target) => isReadyOn(current, target)).length;
  const isProven = ready > 0;
  if (!policy) {
    if (isProven && ready >= GOOD_SHARE * inReach.length) markGood(record, current);
    return everywhere();
  }

  record.progress ??= { passed: [], approvals: {}, unready: {} };
  const rollout = new Rollout(current, policy, record.progress, targets, now);
  const gate = rollout.isOverBudget ? undefined : rollout.advance(isUnsettled);
  if (rollout.isOverBudget) {
    const [name, message] = [...rollout.failed][0] ?? [];
    bar(record, current, `it failed on ${plural(rollout.failed.size, 'cluster')}; ${name ?? ''}: ${message ?? ''}`);
    return everywhere();
  }
  const failed = new Set(rollout.failed.keys());
  if (!gate && isProven) {
    markGood(record, current);
    return { ...everywhere(), failed };
  }
  const revisionFor = ({ name, revisions: [own] }: Target): string | undefined => {
    if (rollout.admitted.has(name)) return current;
    return own !== undefined && whyBarred(record, own) === undefined ? own : lastGood(record);
  };
  return { revisionFor, gate, deadlineAt: rollout.deadlineAt, failed };
}

/** What `progress.unwritten` is after trying to write the current revision to `tried`, and failing for `errors`. */
export function unwrittenAfter(
  { unwritten }: Progress,
  { progressDeadline }: Policy,
  tried: string[],
  errors: Map<string, string>,
  now: number,
): Progress['unwritten'] {
  const after = new Map(Object.entries(unwritten ?? {}));
  for (const name of tried) {
    const since = after.get(name)?.since ?? now;
    if (errors.has(name)) after.set(name, now - since >= progressDeadline ? { since, isOverdue: true } : { since });
    else after.delete(name);
  }
  return after.size > 0 ? Object.fromEntries(after) : undefined;
}
