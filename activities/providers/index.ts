import { describeObject } from '../../kube/objects.ts';
import type { Report } from '../../workflows/contract.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import type { Pause } from '../shared/requests.ts';
import { publishVerdict, relatedObjectsOf, releaseVersionOf, type Verdict } from './cluster-operator.ts';
import type { ProvidersConfig } from './config.ts';
import { createProviderContext } from './context.ts';
import { forgetResolution, readDesired } from './desired.ts';
import { decide, readRequests, type Obstacle } from './inspect.ts';
import { CORE_KEY, providerOf } from './names.ts';
import { readPlatform, wantedProviders } from './platform.ts';
import { describeRevision, readRecord, type ProviderRecord, type Rollout, type Stage } from './record.ts';
import { repairDrift, type Repair } from './repair.ts';
import type { RevisionInfo } from './revision.ts';
import { beginRollout, failRollout, finishRollout, runStage, type StageVerdict, type Subject } from './rollout.ts';

/** A step's result, or null if it did nothing because the provider was paused, detached or otherwise changed. */
type Step<Result> = Promise<Result | null>;

/** The part of a provider's record that is small enough for history. */
export interface Standing {
  good?: RevisionInfo;
  rollout?: Rollout;
  facts: Report['facts'];
}

export interface Managed {
  state: 'managed';
  standing: Standing;
  /** The revision to start rolling out. */
  due?: string;
  obstacle?: Obstacle;
}

export type Inspection =
  | Managed
  | { state: 'paused'; pause: Pause; standing: Standing }
  | { state: 'detached' | 'unwanted' }
  | { state: 'unsupported'; platform: string };

export interface ProviderActivities {
  inspectProvider: (key: string) => Promise<Inspection>;
  beginProviderRollout: (key: string, revision: string) => Step<Standing>;
  applyProviderStage: (key: string, revision: string, stage: Stage) => Step<StageVerdict>;
  finishProviderRollout: (key: string, revision: string) => Step<Standing>;
  failProviderRollout: (key: string, revision: string, why: string) => Step<Standing>;
  repairProvider: (key: string) => Step<Pick<Repair, 'unready'> & { standing: Standing }>;
  publishProviderVerdict: (key: string, verdict: Verdict) => Step<true>;
}

export function createProviderActivities(dependencies: Dependencies, config: ProvidersConfig): ProviderActivities {
  const context = createProviderContext(dependencies, config);

  function standingOf({ good, rollout, barred, history, repairs, inventory }: ProviderRecord): Standing {
    const facts = {
      version: good?.version,
      revision: good?.id,
      rollingOut: rollout && describeRevision(rollout),
      objects: String(inventory.length),
      barred: barred.slice(0, 5).map(describeRevision),
      repairs,
      history,
      operatorVersion: releaseVersionOf(config),
      relatedObjects: relatedObjectsOf(config).map(({ resource, ...metadata }) =>
        describeObject({ apiVersion: '', kind: resource, metadata }),
      ),
    };
    return { good, rollout, facts };
  }

  async function step<T>(key: string, run: (subject: Subject) => Step<T> | null): Step<T> {
    const [{ pause, isDetached }, record] = await Promise.all([readRequests(context, key), readRecord(context, key)]);
    return pause || isDetached ? null : run({ context, key, record });
  }
  const rolloutStep = <T>(key: string, id: string, run: (subject: Subject, rollout: Rollout) => Promise<T>): Step<T> =>
    step(key, (subject) => (subject.record.rollout?.id === id ? run(subject, subject.record.rollout) : null));

  return {
    async inspectProvider(key) {
      const [{ pause, isDetached }, record, platform] = await Promise.all([
        readRequests(context, key),
        readRecord(context, key),
        readPlatform(context.hub, config),
      ]);
      const standing = standingOf(record);
      if (pause) return { state: 'paused', pause, standing };
      if (isDetached) return { state: 'detached' };
      const provider = providerOf(key);
      if (!provider || !wantedProviders(config, platform).includes(key))
        return key === CORE_KEY ? { state: 'unsupported', platform } : { state: 'unwanted' };

      forgetResolution(context, key, (record.rollout ?? record.good)?.id);
      const desired = await readDesired(context, provider);
      const { isDue, obstacle } = await decide(context, key, record, desired);
      return { state: 'managed', standing, due: isDue ? desired.info.id : undefined, obstacle };
    },

    beginProviderRollout: (key, id) =>
      step(key, async (subject) => {
        const provider = providerOf(key);
        const desired = provider && (await readDesired(context, provider));
        if (desired?.info.id !== id || desired.problems.length > 0) return null;
        return standingOf(await beginRollout(subject, desired));
      }),
    applyProviderStage: (key, id, stage) =>
      rolloutStep(key, id, (subject, rollout) => runStage(subject, rollout, stage)),
    finishProviderRollout: (key, id) =>
      rolloutStep(key, id, async (subject, rollout) => standingOf(await finishRollout(subject, rollout))),
    failProviderRollout: (key, id, why) =>
      rolloutStep(key, id, async (subject, rollout) => standingOf(await failRollout(subject, rollout, why))),
    repairProvider: (key) =>
      step(key, async (subject) => {
        const { good, rollout } = subject.record;
        if (!good || rollout) return null;
        const { record, unready } = await repairDrift(subject, good);
        return { standing: standingOf(record), unready };
      }),
    publishProviderVerdict: (key, verdict) =>
      step(key, () => publishVerdict(context, key, verdict).then(() => true as const)),
  };
}
