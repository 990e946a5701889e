import type { HubInstallActivities } from '../activities/hub-install/index.ts';
import type { InstallFacts } from '../activities/hub-install/install.ts';
import type { Status, WorkflowInput } from './contract.ts';
import { followClusterDetach, withdraw } from './hub-install/detach.ts';
import { isOperatorInstalled } from './hub-install/stages.ts';
import { verdictOf } from './hub-install/verdict.ts';
import { reconcile } from './loop.ts';
import { finished, paused, startOver, type Outcome } from './outcome.ts';
import { hubStep } from './steps.ts';

/** Turns one cluster into an ACM hub, and follows that hub's health and upgrades. */
export function installHub(input: WorkflowInput<object>): Promise<Status> {
  return reconcile(input, async (name): Promise<Outcome> => {
    const found = await hubStep<HubInstallActivities>('Pin the channel and deliver the operator').deliverHubOperator(
      name,
    );
    switch (found?.state) {
      case 'installing':
        return install(name, found);
      case 'optedOut':
        return withdraw(name);
      case 'clusterLeaving':
        return followClusterDetach(name);
      case 'paused':
        return paused(found.pause);
      case 'excluded':
        return finished('NotSelected', found.why);
      case 'unselected':
        return finished('NotSelected', 'The cluster is outside clusterSelector');
      case 'gone':
        return finished('Gone', 'There is no such ManagedCluster');
      case undefined:
        return startOver();
    }
  });
}

async function install(name: string, facts: InstallFacts): Promise<Outcome> {
  if (facts.hubWorkDiffers && isOperatorInstalled(facts.operator)) {
    const step = hubStep<HubInstallActivities>('Deliver the MultiClusterHub');
    const hub = await step.deliverMultiClusterHub(name, facts.operator.report?.installedCSV);
    if (!hub) return startOver();
    facts.hub = hub;
  }

  const { outcome, condition } = verdictOf(name, facts, Date.now());
  if (condition && !(await hubStep<HubInstallActivities>('Record the progress').recordHubCondition(name, condition)))
    return startOver();
  return outcome;
}
