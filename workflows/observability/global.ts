import type { Publication } from '../../activities/observability/global.ts';
import type { ObservabilityActivities as Activities } from '../../activities/observability/index.ts';
import type { SwitchedOff } from '../../activities/observability/settings.ts';
import { paused, startOver, timerAt, type Outcome } from '../outcome.ts';
import { hubStep, longStep } from '../steps.ts';
import { REASONS, restoring } from './removal-reports.ts';

/** The inputs and objects that all clusters share. A fault in them is reported here, and nowhere else. */
export async function serveFleet(): Promise<Outcome> {
  const found = await hubStep<Activities>('Check and publish the fleet-wide inputs').publishObservabilityInputs();
  if (found.state === 'paused') return paused(found.pause);
  if (found.hasLegacyRoles) await longStep<Activities>('Delete legacy roles').sweepLegacyRoles();
  return found.state === 'published' ? published(found) : switchOff(found.reason);
}

function published({ settings, isComplete, findings, tokenExpiresAt, tokenRenewsAt }: Publication): Outcome {
  const [first, ...others] = findings;
  const timers = [timerAt(tokenRenewsAt, 'Renew the Alertmanager token')];
  const expiresAt = tokenExpiresAt === undefined ? undefined : new Date(tokenExpiresAt).toISOString();
  const facts = {
    settings,
    tokenExpires: expiresAt,
    otherProblems: others.map(({ cause, message }) => `${cause}: ${message}`),
  };
  if (!first)
    return {
      report: { health: 'Ready', phase: 'Published', step: 'The inputs are current', expiresAt, facts },
      timers,
    };
  const stage = isComplete
    ? { phase: 'Published', step: 'Serving clusters from the last good inputs' }
    : { phase: 'Waiting', step: 'Waiting for inputs before any cluster is served' };
  return { report: { health: 'Stuck', ...stage, ...first, expiresAt, facts }, retry: true, timers };
}

async function switchOff(reason: SwitchedOff): Promise<Outcome> {
  const result = await hubStep<Activities>('Remove the global objects').removeGlobalObjects();
  if (!result) return startOver();
  if (result.state === 'restoring') return restoring(result.until);
  const message = REASONS[reason];
  if (result.state === 'removed') {
    const nextAction = 'None. To place the add-on, have a MultiClusterObservability with metrics enabled.';
    const facts = { keptForOtherAddOns: result.kept };
    return { report: { health: 'Ready', phase: 'Off', step: 'Placing nothing', message, nextAction, facts } };
  }
  return {
    report: {
      health: 'Progressing',
      phase: 'Removing',
      step: 'Waiting for every agent to go',
      message,
      blockedBy: result.by,
      nextAction:
        'See the status of that cluster, or of _hub. An agent outside clusterSelector is left to whoever manages it.',
    },
  };
}
