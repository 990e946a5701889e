import { conditionOf, setConditions, type Condition } from '../../kube/conditions.ts';
import { recordEvent } from '../../kube/events.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import type { HubInstallConfig } from './config.ts';
import { createContext, standingOf, type Standing } from './context.ts';
import type { Delivery, HubReport } from './feedback.ts';
import { deliverHub, deliverOperator, type InstallFacts } from './install.ts';
import { HUB_CONDITION } from './names.ts';
import { releaseOperatorWork, withdrawWorks, type Remainder } from './removal.ts';
import { optOutOf } from './selection.ts';

/** A step's result, or null if it did nothing because the cluster was paused, deselected or otherwise changed. */
type Step<Result> = Promise<Result | null>;

export type HubCondition = Required<Pick<Condition, 'status' | 'reason' | 'message'>>;

export interface Withdrawal {
  remainder?: Remainder;
  requestedBy?: string;
}

export interface HubInstallActivities {
  deliverHubOperator: (name: string) => Step<InstallFacts | Exclude<Standing, { state: 'selected' }>>;
  deliverMultiClusterHub: (name: string, installedCSV?: string) => Step<Delivery<HubReport>>;
  recordHubCondition: (name: string, condition: HubCondition) => Step<true>;
  withdrawHubWorks: (name: string) => Step<Withdrawal>;
  releaseHubOperatorWork: (name: string) => Step<{ remainder?: Remainder }>;
}

export const WITHDRAWN: HubCondition = {
  status: 'Unknown',
  reason: 'Detached',
  message: 'Fleetwright has withdrawn its works. Whatever was installed keeps running.',
};

export function createHubInstallActivities(dependencies: Dependencies, config: HubInstallConfig): HubInstallActivities {
  const context = createContext(dependencies, config);
  const { hub } = context;

  async function step<T>(
    name: string,
    state: Standing['state'],
    run: (cluster: ManagedCluster) => Promise<T>,
  ): Step<T> {
    const cluster = await hub.get(ManagedCluster.named(name));
    return cluster && standingOf(context, config, cluster).state === state ? run(cluster) : null;
  }

  async function record(cluster: ManagedCluster, condition: HubCondition): Promise<true> {
    await setConditions(hub, cluster, { type: HUB_CONDITION, ...condition });
    if (condition.status === 'True' && conditionOf(cluster, HUB_CONDITION)?.status !== 'True')
      await recordEvent(hub, cluster, { reason: HUB_CONDITION, message: condition.message });
    return true;
  }

  return {
    async deliverHubOperator(name) {
      const cluster = await hub.get(ManagedCluster.named(name));
      if (!cluster) return { state: 'gone' };
      const standing = standingOf(context, config, cluster);
      return standing.state === 'selected' ? deliverOperator(context, cluster) : standing;
    },
    deliverMultiClusterHub: (name, installedCSV) =>
      step(name, 'selected', (cluster) => deliverHub(context, cluster, installedCSV)),
    recordHubCondition: (name, condition) => step(name, 'selected', (cluster) => record(cluster, condition)),
    withdrawHubWorks: (name) =>
      step(name, 'optedOut', async (cluster) => {
        const { force = false, by } = optOutOf(cluster) ?? {};
        const remainder = await withdrawWorks(hub, name, force);
        if (!remainder) await record(cluster, WITHDRAWN);
        return { remainder, requestedBy: by };
      }),
    releaseHubOperatorWork: (name) =>
      step(name, 'clusterLeaving', async () => ({ remainder: await releaseOperatorWork(hub, name) })),
  };
}
