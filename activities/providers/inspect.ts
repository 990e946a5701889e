import { Problem } from '../../kube/problem.ts';
import type { Explanation } from '../../workflows/steps.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { detachOf, pauseOf, storedAnnotations, type Pause } from '../shared/requests.ts';
import type { ProviderContext } from './context.ts';
import { readDesired } from './desired.ts';
import { summarise } from './findings.ts';
import { CORE, CORE_KEY, FAMILY, providerOf } from './names.ts';
import { readPlatform, wantedProviders } from './platform.ts';
import { preflight } from './preflight.ts';
import { describeRevision, loadRevision, readRecord, type ProviderRecord } from './record.ts';
import { contractProblems } from './release-series.ts';
import type { Desired } from './revision.ts';

/** Why the revision that the inputs ask for is not being rolled out. */
export interface Obstacle extends Explanation {
  kind: 'refused' | 'barred' | 'core';
  /** It rests on hub objects that no watch covers. */
  needsRetry?: boolean;
}

export interface Decision {
  isDue?: boolean;
  obstacle?: Obstacle;
}

export async function readRequests(
  dependencies: Dependencies,
  key: string,
): Promise<{ pause?: Pause; isDetached: boolean }> {
  const annotations = await storedAnnotations(dependencies, `${FAMILY}:${key}`);
  return { pause: pauseOf(annotations, FAMILY, key), isDetached: detachOf(annotations) !== undefined };
}

/** Core's inputs are read too: when both are changed at once, its own workflow may not have noticed yet. */
async function readCore(context: ProviderContext): Promise<{ isAwaited: boolean; contract?: string }> {
  const [{ isDetached }, { good, rollout }, { info, problems }] = await Promise.all([
    readRequests(context, CORE_KEY),
    readRecord(context, CORE_KEY),
    readDesired(context, CORE),
  ]);
  if (isDetached) return { isAwaited: false };
  return { isAwaited: rollout !== undefined || problems.length > 0 || good?.id !== info.id, contract: info.contract };
}

/** The installed providers that a core of this contract would strand, since no release that fits it is loaded. */
async function strandedBy(context: ProviderContext, contract: string): Promise<Problem[]> {
  const keys = wantedProviders(context.config, await readPlatform(context.hub, context.config));
  const problems = await Promise.all(
    keys.map(async (key) => {
      const provider = providerOf(key);
      if (!provider || key === CORE_KEY) return [];
      const [{ isDetached }, { good, rollout }] = await Promise.all([
        readRequests(context, key),
        readRecord(context, key),
      ]);
      const installed = rollout ?? good;
      if (isDetached || !installed || contractProblems(installed.contract, contract).length === 0) return [];
      const next = await readDesired(context, provider);
      const theirs = (next.problems.length === 0 ? next.info : installed).contract;
      const blockedBy = `${FAMILY}:${key}`;
      return contractProblems(theirs, contract).map(
        ({ reason, message, advice }) => new Problem(reason, `${blockedBy}: ${message}`, { ...advice, blockedBy }),
      );
    }),
  );
  return problems.flat();
}

const AWAITING_CORE: Obstacle = {
  kind: 'core',
  cause: 'Waiting for core',
  message: 'The core provider is not yet ready at the revision that its ConfigMaps ask for.',
  blockedBy: `${FAMILY}:${CORE_KEY}`,
  nextAction: `fleetwright status ${FAMILY}:${CORE_KEY}`,
};

/** Whether to start rolling out `desired`. It writes nothing. */
export async function decide(
  context: ProviderContext,
  key: string,
  record: ProviderRecord,
  desired: Desired,
): Promise<Decision> {
  const { id, version, contract } = desired.info;
  const current = record.rollout ?? record.good;
  if (desired.problems.length === 0) {
    if (current?.id === id) {
      const isStored = (await loadRevision(context, key, current)) !== undefined;
      return { isDue: !isStored || current.version !== version || current.contract !== contract };
    }
    const bar = record.barred.find((revision) => revision.id === id);
    if (bar) {
      const message = `Revision ${describeRevision(bar)} was not ready by its deadline and is barred: ${bar.why}`;
      const nextAction = `Load a corrected release, or try this one again: fleetwright approve ${FAMILY}:${key} ${id}`;
      return { obstacle: { kind: 'barred', cause: 'Revision rolled back', message, nextAction } };
    }
  }

  const [problems, core, stranded] = await Promise.all([
    preflight(context, key, record, desired),
    key === CORE_KEY ? undefined : readCore(context),
    key === CORE_KEY && contract && contract !== current?.contract ? strandedBy(context, contract) : [],
  ]);
  const refusal = summarise([...problems, ...stranded, ...contractProblems(contract, core?.contract)]);
  const needsRetry = problems.length > desired.problems.length || desired.unserved.size > 0 || stranded.length > 0;
  if (refusal) return { obstacle: { kind: 'refused', ...refusal, needsRetry } };
  return core?.isAwaited ? { obstacle: AWAITING_CORE } : { isDue: true };
}
