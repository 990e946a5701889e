import type { ImportActivities } from '../activities/import/index.ts';
import type { ImportFacts } from '../activities/import/prepare.ts';
import type { Status, WorkflowInput } from './contract.ts';
import { cleanUp, detach, type ImportMemory } from './import/detach.ts';
import { importOutcome, JOINED_BY_OTHER_MEANS, unsupported, withTokenExpiry } from './import/reports.ts';
import { reconcile } from './loop.ts';
import { finished, paused, startOver, timerAt, type Outcome } from './outcome.ts';
import { failureReport, hubStep, longStep } from './steps.ts';

/** One cluster, from its import to the end of its detach. */
export function importCluster(input: WorkflowInput<ImportMemory>): Promise<Status> {
  return reconcile(input, async (name, memory: ImportMemory): Promise<Outcome> => {
    const found = await hubStep<ImportActivities>('Check the gates and prepare the manifests').prepareImport(name);
    switch (found.state) {
      case 'importing':
        memory.claimedUid = found.claimedUid;
        memory.farewell = undefined;
        return withTokenExpiry(await join(name, found), found);
      case 'detaching':
        return detach(name, memory);
      case 'gone':
        return cleanUp(name, memory);
      case 'paused':
        memory.claimedUid = undefined; // If the cluster vanishes now, the pause must hold the clean-up too.
        return withTokenExpiry(paused(found.pause), found);
      case 'changed':
        return startOver();
      case 'unselected':
        memory.claimedUid = undefined;
        return finished('NotSelected', 'The cluster is outside clusterSelector');
      case 'unsupported':
        memory.claimedUid = undefined;
        return unsupported(found);
      case 'joinedByOtherMeans':
        return JOINED_BY_OTHER_MEANS;
    }
  });
}

async function join(name: string, facts: ImportFacts): Promise<Outcome> {
  const renewal = timerAt(facts.tokenRenewsAt, 'Renew the bootstrap token');

  // First, so that an agent installed by hand can join even while the stored credentials fail.
  let refusals: string[] = [];
  if (facts.signingRequests.pending > 0) {
    const review = await hubStep<ImportActivities>("Review the agent's CSR").reviewSigningRequests(name);
    if (!review) return startOver();
    if (review.approved > 0) facts.signingRequests.firstApprovedAt ??= Date.now();
    refusals = review.refusals;
  }

  if (facts.installWith) {
    let installed;
    try {
      const step = longStep<ImportActivities>('Apply the klusterlet to the cluster');
      installed = await step.installAgent(name, facts.installWith, facts.claimedUid !== undefined);
    } catch (error) {
      const report = {
        ...failureReport(error, 'ImportFailed'),
        facts: { pendingCsrs: refusals },
      };
      return { report, retry: true, timers: [renewal] };
    }
    if (!installed) return startOver();
    Object.assign(facts, installed, { imported: false, reimport: facts.reimport && 'applied' });
  }

  if (facts.agentReady && (!facts.imported || facts.reimport === 'applied')) {
    if (!(await hubStep<ImportActivities>('Record the import').markImported(name))) return startOver();
    facts.imported = true;
  }

  const { report, timers = [] } = importOutcome(name, facts, refusals);
  return { report, timers: [...timers, renewal] };
}
