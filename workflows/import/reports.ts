import type { ImportFacts } from '../../activities/import/prepare.ts';
import type { Unsupported } from '../../activities/import/scope.ts';
import type { Report } from '../contract.ts';
import { timerAt, type Outcome } from '../outcome.ts';

const IMMEDIATE_IMPORT = 'import.open-cluster-management.io/immediate-import';

export const JOINED_BY_OTHER_MEANS: Outcome = {
  report: {
    health: 'Ready',
    phase: 'JoinedByOtherMeans',
    step: 'Leaving the agent alone',
    message: 'The cluster joined without an import, so its agent belongs to whoever installed it.',
    nextAction: `None. To let Fleetwright replace that agent, annotate the ManagedCluster ${IMMEDIATE_IMPORT}="".`,
  },
};

export function unsupported({ cause, message }: Unsupported): Outcome {
  const nextAction = 'Manage this cluster with another controller, and keep it out of clusterSelector.';
  return {
    report: { health: 'Stuck', phase: 'Unsupported', step: 'Leaving the cluster alone', cause, message, nextAction },
  };
}

export function withTokenExpiry(
  { report, ...outcome }: Outcome,
  { tokenExpiresAt }: { tokenExpiresAt?: number },
): Outcome {
  const expiresAt = tokenExpiresAt === undefined ? undefined : new Date(tokenExpiresAt).toISOString();
  return { ...outcome, report: { ...report, expiresAt, facts: { ...report.facts, tokenExpires: expiresAt } } };
}

function gateReport(name: string, gate: NonNullable<ImportFacts['gate']>): Report {
  const hive = `ClusterDeployment ${name}/${name}`;
  const hubController = "Check the hub's own import controller, or set import.manifests to generate.";
  const waits: Record<typeof gate, Omit<Report, 'health' | 'phase'>> = {
    disabled: {
      step: 'Waiting for import to be enabled',
      cause: 'Import disabled',
      blockedBy: `ManagedCluster ${name}`,
      nextAction: 'Remove annotation import.open-cluster-management.io/disable-auto-import.',
    },
    noCredential: {
      step: 'Waiting for credentials, or for the manifests to be applied by hand',
      cause: 'No credentials',
      nextAction: `fleetwright import ${name} --cluster-kubeconfig FILE, or apply the output of fleetwright import ${name} --print`,
    },
    hiveDeleting: { step: 'Waiting while Hive removes the cluster', cause: 'Being deprovisioned', blockedBy: hive },
    notInstalled: { step: 'Waiting for Hive to install the cluster', cause: 'Not installed yet', blockedBy: hive },
    notClaimed: { step: 'Waiting for a claim on this pool cluster', cause: 'Not claimed yet', blockedBy: hive },
    noMetadata: {
      step: 'Waiting for Hive to name the admin kubeconfig',
      cause: 'No cluster metadata',
      blockedBy: hive,
    },
    noAdminSecret: {
      step: 'Waiting for the admin kubeconfig',
      cause: 'Admin kubeconfig missing',
      blockedBy: hive,
      nextAction: 'Create the Secret that spec.clusterMetadata.adminKubeconfigSecretRef names.',
    },
    noWorks: {
      step: 'Waiting for the hub to make the klusterlet works',
      cause: 'Klusterlet works missing',
      blockedBy: `ManifestWork ${name}/${name}-klusterlet`,
      nextAction: hubController,
    },
    noImportSecret: {
      step: 'Waiting for the hub to make the import Secret',
      cause: 'Import Secret missing',
      blockedBy: `Secret ${name}/${name}-import`,
      nextAction: hubController,
    },
  };
  return { health: gate === 'noAdminSecret' ? 'Stuck' : 'Progressing', phase: 'Waiting', ...waits[gate] };
}

const CHECK_AGENT =
  "Check the pods in the cluster's agent namespace: their images, and whether they can reach the hub.";

/** The wait that a joining cluster is in, and what it means if that lasts too long. */
function joinWait(
  name: string,
  facts: ImportFacts,
  refusals: string[],
): { wait: Pick<Report, 'phase' | 'step'>; overdue: Partial<Report> } {
  if (facts.joined) {
    return {
      wait: { phase: 'Joined', step: 'Waiting for the agent to report the klusterlet available' },
      overdue: {
        cause: 'Klusterlet not available',
        blockedBy: `ManifestWork ${name}/${name}-klusterlet`,
        nextAction: CHECK_AGENT,
      },
    };
  }
  if (facts.signingRequests.firstApprovedAt !== undefined) {
    return {
      wait: { phase: 'Joining', step: 'Waiting for the agent to join with its certificate' },
      overdue: { cause: 'Agent has not joined', nextAction: `Check that the hub signs approved CSRs. ${CHECK_AGENT}` },
    };
  }
  return {
    wait: { phase: 'ManifestsApplied', step: "Waiting for the agent's CSR" },
    overdue: { cause: refusals.length > 0 ? 'CSR not acceptable' : 'Agent has sent no CSR', nextAction: CHECK_AGENT },
  };
}

function joiningOutcome(name: string, facts: ImportFacts, refusals: string[]): Outcome {
  const { wait, overdue } = joinWait(name, facts, refusals);
  if (!facts.accepted) {
    const nextAction = `kubectl patch managedcluster ${name} --type merge -p '{"spec":{"hubAcceptsClient":true}}'`;
    return {
      report: {
        health: 'Stuck',
        ...wait,
        cause: 'Cluster not accepted',
        blockedBy: `ManagedCluster ${name}`,
        nextAction,
      },
    };
  }
  const startedAt = facts.installedAt ?? facts.signingRequests.firstApprovedAt;
  const deadline = startedAt === undefined ? undefined : startedAt + facts.joinTimeoutMs;
  if (deadline !== undefined && Date.now() >= deadline) {
    const message = facts.agentFailure ?? `It has been joining since ${new Date(startedAt ?? 0).toISOString()}.`;
    return { report: { health: 'Stuck', ...wait, ...overdue, message } };
  }
  return {
    report: { health: 'Progressing', ...wait, message: facts.agentFailure },
    timers: [timerAt(deadline, 'Deadline for the agent to join')],
  };
}

function importedReport(name: string, { available, accepted }: ImportFacts): Report {
  if (available === 'True' && accepted) return { health: 'Ready', phase: 'Imported', step: 'Available' };
  if (available === undefined && accepted)
    return { health: 'Progressing', phase: 'Imported', step: 'Waiting for the first heartbeat' };
  return {
    health: 'Stuck',
    phase: 'Imported',
    step: 'Waiting for the cluster to be available again',
    blockedBy: `ManagedCluster ${name}`,
    ...(accepted
      ? { cause: 'Cluster unreachable', nextAction: CHECK_AGENT }
      : { cause: 'Cluster not accepted', nextAction: 'Set spec.hubAcceptsClient to true, or detach the cluster.' }),
  };
}

export function importOutcome(name: string, facts: ImportFacts, refusals: string[]): Outcome {
  const hasAgent =
    facts.installedAt !== undefined || facts.joined || facts.signingRequests.firstApprovedAt !== undefined;
  let outcome: Outcome;
  if (facts.imported) outcome = { report: importedReport(name, facts) };
  else if (facts.gate && !hasAgent) outcome = { report: gateReport(name, facts.gate) };
  else outcome = joiningOutcome(name, facts, refusals);

  const notes = [
    facts.imported &&
      facts.hasUnusedSecret &&
      `Secret auto-import-secret is not used, as the cluster is imported. Delete it, or annotate the ManagedCluster ${IMMEDIATE_IMPORT}="".`,
    facts.reimport === 'requested' &&
      facts.gate &&
      `The requested re-import is held. ${gateReport(name, facts.gate).step}.`,
    facts.imported && facts.agentFailure && `The agent reports a fault in its own objects. ${facts.agentFailure}`,
  ].filter((note) => typeof note === 'string');
  return { ...outcome, report: { ...outcome.report, facts: { pendingCsrs: refusals, notes } } };
}
