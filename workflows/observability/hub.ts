import { isCancellation } from '@temporalio/workflow';
import type { HubInstalled, HubPlacement } from '../../activities/observability/hub-agent.ts';
import type { ObservabilityActivities as Activities } from '../../activities/observability/index.ts';
import type { Unwanted } from '../../activities/observability/intent.ts';
import { paused, startOver, timerAt, type Outcome } from '../outcome.ts';
import { failureReport, hubStep, sideStep } from '../steps.ts';
import { contested, NOT_SELECTED, stuckFrom, waiting } from './placement-reports.ts';
import { awaitingFinalizers, removed, restoring } from './removal-reports.ts';

const KEY = '_hub';

/** The hub's own agent, which is applied directly and has a client certificate in place of a CSR. */
export async function serveHub(): Promise<Outcome> {
  let found: HubPlacement;
  try {
    found = await hubStep<Activities>("Apply the hub's agent").placeHubAgent();
  } catch (error) {
    if (isCancellation(error)) throw error;
    return keepCertified({ report: failureReport(error), retry: true });
  }
  switch (found.state) {
    case 'installed':
      return certify(found);
    case 'unwanted':
      return tearDown(found.reason);
    case 'waiting':
      return keepCertified(waiting(KEY, 'inputs'));
    case 'contested':
      return contested(found.rival);
    case 'paused':
      return paused(found.pause);
    case 'unselected':
      return NOT_SELECTED;
  }
}

async function certify({ deployment, isAvailable, dueAt }: HubInstalled): Promise<Outcome> {
  const certificate = await hubStep<Activities>('Check the client certificate').renewHubCertificate();
  if (!certificate) return startOver();
  const { report, timers = [] }: Outcome = isAvailable
    ? { report: { health: 'Ready', phase: 'Placed', step: 'The agent is running' } }
    : stuckFrom(dueAt, {
        phase: 'Placed',
        step: "Waiting for the agent's Deployment",
        cause: 'Agent not available',
        blockedBy: deployment,
        nextAction: "Check the Deployment's pods and their images.",
      });
  const expiresAt = new Date(certificate.expiresAt).toISOString();
  return {
    report: { ...report, expiresAt, facts: { certificateExpires: expiresAt } },
    timers: [...timers, timerAt(certificate.renewsAt, 'Renew the client certificate')],
  };
}

/** An installed agent runs on while placing is held up. The status stays with what holds it up. */
async function keepCertified(outcome: Outcome): Promise<Outcome> {
  try {
    const certificate = await sideStep<Activities>('Check the client certificate').renewInstalledHubCertificate();
    return { ...outcome, timers: [timerAt(certificate?.renewsAt, 'Renew the client certificate')] };
  } catch (error) {
    if (isCancellation(error)) throw error;
    return { ...outcome, retry: true };
  }
}

async function tearDown(reason: Unwanted): Promise<Outcome> {
  const result = await hubStep<Activities>("Remove the hub's agent").removeHubAgent();
  if (!result) return startOver();
  if (result.state === 'restoring') return restoring(result.until);
  // Not every kind that can linger here is watched.
  return result.lingering
    ? { ...awaitingFinalizers(reason, result.lingering), retry: true }
    : removed(KEY, reason, result.kept);
}
