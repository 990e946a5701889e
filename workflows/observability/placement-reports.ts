import type { Rival } from '../../activities/observability/other-writers.ts';
import type { Placed, Wait } from '../../activities/observability/place.ts';
import type { Report } from '../contract.ts';
import { finished, timerAt, type Outcome } from '../outcome.ts';

type Wording = Omit<Report, 'health' | 'phase'>;

const CHECK_AGENT =
  "Check the pods in the add-on's namespace on the cluster: their images, and whether they reach the hub.";
const SIGN =
  "Fleetwright does not sign the add-on's CSRs. Run the observability operator's signer, or one of your own.";

export const NOT_SELECTED = finished('NotSelected', 'The cluster is outside clusterSelector');
export const MANUAL = finished('Disabled', "The cluster's annotation disables automatic installation");

/** A wait that is ordinary until `dueAt`. */
export function stuckFrom(dueAt: number, report: Omit<Report, 'health'>): Outcome {
  if (Date.now() >= dueAt) return { report: { health: 'Stuck', ...report } };
  return { report: { health: 'Progressing', ...report }, timers: [timerAt(dueAt, `Deadline: ${report.step}`)] };
}

export function waiting(name: string, wait: Wait): Outcome {
  const waits: Record<Wait, Wording> = {
    labels: {
      step: 'Waiting for labels that say what the cluster runs',
      cause: 'Vendor unknown',
      blockedBy: `ManagedCluster ${name}`,
      nextAction: 'Label it vendor=Other, or vendor=OpenShift together with openshiftVersion.',
    },
    inputs: { step: 'Waiting for the fleet-wide inputs', nextAction: 'fleetwright status observability:_global' },
    namespace: {
      step: "Waiting for the cluster's namespace",
      cause: 'Cluster namespace missing',
      blockedBy: `Namespace ${name}`,
      nextAction: 'Import or accept the cluster.',
    },
  };
  return { report: { health: 'Progressing', phase: 'Waiting', ...waits[wait] } };
}

function agentWait({ work, isDelivered, applyFailure, agent, unsigned }: Placed): Wording {
  const delivery = { step: 'Waiting for the work agent to apply the work', blockedBy: work };
  if (applyFailure)
    return { ...delivery, cause: 'Work not applied', message: applyFailure, nextAction: "Check the work's status." };
  if (!isDelivered && !agent)
    return { ...delivery, cause: 'Work not picked up', nextAction: 'Check that the cluster is available.' };

  const step = "Waiting for the add-on's agent to report";
  if (!unsigned) return { step, cause: 'Agent not running', message: agent?.message, nextAction: CHECK_AGENT };
  return {
    step,
    cause: 'Add-on CSRs not signed',
    message: unsigned.isRegistered
      ? 'The CSR has no certificate, so the agent cannot reach the hub.'
      : 'No signer has set status.registrations, so the cluster sends no CSR for the agent.',
    blockedBy: unsigned.object,
    nextAction: SIGN,
  };
}

export function placed(found: Placed): Outcome {
  const { agent, applyFailure, flavour, dueAt } = found;
  const common = { phase: 'Placed', facts: { flavour } };
  // The first apply always fails in part, as the ObservabilityAddon comes before its CRD. So a failure gets time too.
  if (applyFailure || !agent || agent.state === 'starting') return stuckFrom(dueAt, { ...common, ...agentWait(found) });
  if (agent.state === 'running') return { report: { health: 'Ready', step: 'The agent is running', ...common } };
  const trouble = { cause: 'Agent degraded', message: agent.message, nextAction: CHECK_AGENT };
  return { report: { health: 'Stuck', step: 'Waiting for the agent to recover', ...common, ...trouble } };
}

const STANDING_BACK = {
  health: 'Stuck',
  phase: 'Contested',
  step: 'Leaving the objects to the other writer',
  cause: 'Another writer is active',
} as const;

export function contested({ manager, object, operator, namespace }: Rival): Outcome {
  const retake = `kubectl -n ${namespace} annotate managedclusteraddon observability-controller fleetwright.io/taken-from-`;
  const advice = operator
    ? {
        message: `${object} was last written by ${manager}, and ${operator} is running.`,
        nextAction:
          'Stop or pause that operator as docs/observability.md describes, or take the cluster out of clusterSelector.',
      }
    : {
        message: `${manager} has overwritten ${object} again after Fleetwright replaced its version.`,
        nextAction: `Stop that writer, then: ${retake}`,
      };
  return { report: { ...STANDING_BACK, blockedBy: object, ...advice } };
}

export function deletedRepeatedly(name: string, retryAt: number): Outcome {
  return {
    report: {
      ...STANDING_BACK,
      message: 'The work is deleted each time that it is created.',
      blockedBy: `ManifestWork ${name}/${name}-observability`,
      nextAction: "Find who deletes it in the hub's audit log, and stop them.",
      facts: { nextAttempt: new Date(retryAt).toISOString() },
    },
    timers: [timerAt(retryAt, 'Try to create the work again')],
  };
}
