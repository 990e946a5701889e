import { isCancellation } from '@temporalio/workflow';
import type { Managed, ProviderActivities, Standing } from '../activities/providers/index.ts';
import type { Status, WorkflowInput } from './contract.ts';
import { reconcile } from './loop.ts';
import { finished, paused, startOver, type Outcome } from './outcome.ts';
import * as reports from './providers/reports.ts';
import { show } from './status-board.ts';
import { failureReport, hubStep, longStep } from './steps.ts';

/** One Cluster API provider: its install, every upgrade, and the repair of drift in between. */
export function rollOutProvider(input: WorkflowInput<object>): Promise<Status> {
  return reconcile(input, async (key): Promise<Outcome> => {
    const outcome = await manage(key).catch((error: unknown): Outcome => {
      if (isCancellation(error)) throw error;
      return { report: failureReport(error), retry: true };
    });
    if (!outcome) return startOver();
    const verdict = reports.verdictOf(outcome.report);
    if (!verdict) return outcome;
    await hubStep<ProviderActivities>('Publish the conditions').publishProviderVerdict(key, verdict);
    return reports.withConditions(outcome, verdict);
  });
}

/** Null if the inputs changed between two steps. */
async function manage(key: string): Promise<Outcome | null> {
  const found = await longStep<ProviderActivities>('Render and check the release').inspectProvider(key);
  switch (found.state) {
    case 'managed':
      return advance(key, found);
    case 'paused':
      return paused(found.pause, found.standing.facts);
    case 'detached':
      return finished('Detached', 'No longer managed; its objects stay in place');
    case 'unwanted':
      return finished('NotWanted', 'Neither the platform nor the config asks for it; its objects stay in place');
    case 'unsupported':
      return reports.unsupportedPlatform(found.platform);
  }
}

async function advance(key: string, { due, obstacle, ...found }: Managed): Promise<Outcome | null> {
  const standing = due
    ? await longStep<ProviderActivities>(`Store revision ${due}`).beginProviderRollout(key, due)
    : found.standing;
  if (!standing) return null;
  const outcome = standing.rollout || !standing.good ? await rollOut(key, standing) : await repair(key);
  return outcome && obstacle ? reports.obstructed(outcome, obstacle) : outcome;
}

async function rollOut(key: string, standing: Standing): Promise<Outcome | null> {
  const { rollout } = standing;
  if (!rollout) return reports.notInstalled(standing);
  // A pass that only checks again keeps its status, so that the time since which it waits stays true.
  if (!rollout.waiting) show(reports.starting(standing));

  for (const [stage, summary] of reports.STAGE_STEPS) {
    const verdict = await longStep<ProviderActivities>(summary).applyProviderStage(key, rollout.id, stage);
    if (!verdict) return null;
    const { unready } = verdict;
    if (!unready) continue;
    if (rollout.heldBecause !== undefined) return reports.held(standing, unready);
    if (Date.now() < unready.deadline) return reports.waiting(standing, stage, unready);

    const step = longStep<ProviderActivities>('Deadline missed: roll back if that is safe');
    await step.failProviderRollout(key, rollout.id, unready.explanation.message ?? '');
    return null;
  }

  const step = longStep<ProviderActivities>('Prune what the revision no longer has');
  const done = await step.finishProviderRollout(key, rollout.id);
  return done && reports.running(done);
}

async function repair(key: string): Promise<Outcome | null> {
  const result = await longStep<ProviderActivities>('Repair drift').repairProvider(key);
  return result && reports.running(result.standing, result.unready);
}
