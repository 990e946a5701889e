import { conditionOf, isCurrentlyTrue, isTrue } from '../../kube/conditions.ts';
import { KubeError } from '../../kube/errors.ts';
import { Secret } from '../../kube/kinds.ts';
import { hashOf, MANAGED_BY_LABEL } from '../../kube/objects.ts';
import { asProblem } from '../../kube/problem.ts';
import { renewalTime } from '../../kube/rbac.ts';
import { holdOf, isDetaching, type Hold } from '../shared/clusters.ts';
import { AVAILABLE, JOINED, ManagedCluster, ManifestWork } from '../shared/ocm.ts';
import { DETACH_ANNOTATION } from '../shared/requests.ts';
import { applyFailureOf, missingObjectsOf } from '../shared/works.ts';
import { claimCluster, releaseDeployment } from './claim.ts';
import type { ImportContext } from './context.ts';
import { chooseCredential, type Credential, type Gate } from './credentials.ts';
import { withDetachTaint } from './detach-taint.ts';
import { generateDelivery, type Delivery } from './generate.ts';
import { tokenLifeOf } from './import-secret.ts';
import { ClusterDeployment } from './kinds.ts';
import {
  AUTO_IMPORT_SECRET,
  FAMILY,
  findNamed,
  IMMEDIATE_IMPORT_ANNOTATION,
  importSecretOf,
  KEEP_SECRET_ANNOTATION,
  KLUSTERLET_WORKS_LABEL,
  klusterletWorkOf,
} from './names.ts';
import { APPLIED_MESSAGE, hasImportReason, IMPORT_CONDITION, installationOf, setImportCondition } from './progress.ts';
import {
  isForImport,
  klusterletConfigOf,
  unsupportedAdoption,
  unsupportedCluster,
  unsupportedSetUp,
  type Unsupported,
} from './scope.ts';
import { countSigningRequests, type SigningRequestCounts } from './signing-requests.ts';

/** How far a cluster has come. Times are milliseconds since the epoch. */
export interface ImportFacts {
  state: 'importing';
  /** Set where Fleetwright has to clean up after this cluster. */
  claimedUid?: string;
  gate?: Gate | 'noWorks' | 'noImportSecret';
  /** Set when the agent's manifests have to be applied now. */
  installWith?: Credential;
  installedAt?: number;
  joinTimeoutMs: number;
  /** An `immediate-import` that is yet to be applied, or to complete. */
  reimport?: 'requested' | 'applied';
  hasUnusedSecret: boolean;
  signingRequests: SigningRequestCounts;
  accepted: boolean;
  joined: boolean;
  available?: 'True' | 'False' | 'Unknown';
  /** Whether the agent reports the current klusterlet work as available. */
  agentReady: boolean;
  agentFailure?: string;
  imported: boolean;
  tokenExpiresAt?: number;
  tokenRenewsAt?: number;
}

export type Preparation =
  | (Hold & { tokenExpiresAt?: number })
  | ({ state: 'unsupported' } & Unsupported)
  | { state: 'detaching' | 'changed' | 'joinedByOtherMeans' }
  | ImportFacts;

export const manifestsHashOf = (importSecret: Secret): string => hashOf(importSecret.data?.['import.yaml']);

function reimportOf(cluster: ManagedCluster): ImportFacts['reimport'] {
  if (installationOf(cluster)?.requested) return 'applied';
  return cluster.metadata.annotations?.[IMMEDIATE_IMPORT_ANNOTATION] === '' ? 'requested' : undefined;
}

async function isInstallDue(
  context: ImportContext,
  cluster: ManagedCluster,
  importSecret: Secret,
  autoImport?: Secret,
): Promise<boolean> {
  if (reimportOf(cluster) === 'requested') return true;
  if (!isTrue(cluster, IMPORT_CONDITION)) {
    const installed = installationOf(cluster);
    // Once the agent has joined, the klusterlet work carries changes.
    if (!installed || (!isTrue(cluster, JOINED) && installed.manifestsHash !== manifestsHashOf(importSecret)))
      return true;
    if (autoImport && autoImport.metadata.annotations?.[KEEP_SECRET_ANNOTATION] === undefined) return true;
  }
  return context.keepsSyncing();
}

/** Keeps the condition in step with a wait. A failure stays on show until the next attempt has an outcome. */
async function reportWait({ hub }: ImportContext, cluster: ManagedCluster, facts: ImportFacts): Promise<void> {
  if (facts.imported) return;
  if (facts.installWith) {
    if (hasImportReason(cluster, 'Importing', 'ImportFailed')) return;
    return setImportCondition(hub, cluster, 'Importing', 'Start to import managed cluster');
  }
  if (facts.installedAt) return setImportCondition(hub, cluster, 'Importing', APPLIED_MESSAGE);
  if (facts.gate === 'noWorks') return setImportCondition(hub, cluster, 'Importing', 'Wait for the klusterlet works');
  if (facts.gate === 'noImportSecret') return setImportCondition(hub, cluster, 'Importing', 'Wait for import secret');
  // Where the hub has its own import controller, the condition of a cluster that we cannot reach is that one's.
  if (facts.claimedUid ?? !conditionOf(cluster, IMPORT_CONDITION)) {
    return setImportCondition(hub, cluster, 'WaitForImporting', 'Wait for importing');
  }
}

function agentFactsOf(
  cluster: ManagedCluster,
  { works }: Delivery,
): Pick<ImportFacts, 'accepted' | 'joined' | 'available' | 'agentReady' | 'agentFailure' | 'imported'> {
  const work = findNamed(works, klusterletWorkOf(cluster.metadata.name));
  const missing = missingObjectsOf(work).join(', ');
  return {
    accepted: cluster.spec?.hubAcceptsClient === true,
    joined: isTrue(cluster, JOINED),
    available: conditionOf(cluster, AVAILABLE)?.status,
    agentReady: isCurrentlyTrue(work, 'Available'),
    agentFailure:
      works.map(applyFailureOf).find(Boolean) ?? (missing ? `Missing on the cluster: ${missing}` : undefined),
    imported: isTrue(cluster, IMPORT_CONDITION),
  };
}

async function prepareCluster(context: ImportContext, found: ManagedCluster): Promise<Preparation> {
  const { hub, config } = context;
  const { name } = found.metadata;
  const [secrets, works, deployment, signingRequests, klusterletConfig, generates] = await Promise.all([
    hub.list(Secret, { namespace: name }),
    hub.list(ManifestWork, { namespace: name, labelSelector: `${KLUSTERLET_WORKS_LABEL}=true` }),
    hub.get(ClusterDeployment.named(name, name)),
    countSigningRequests(hub, found),
    klusterletConfigOf(context, found),
    context.generatesManifests(),
  ]);
  const unsupported =
    unsupportedSetUp(secrets, klusterletConfig, generates) ??
    (generates ? unsupportedAdoption(found, secrets) : undefined);
  if (unsupported) return { state: 'unsupported', ...unsupported };
  await releaseDeployment(hub, deployment);
  const makesWorks = isForImport(found, { secrets, works, deployment, signingRequests });
  if (generates && !makesWorks && isTrue(found, JOINED)) return { state: 'joinedByOtherMeans' };

  const cluster = await claimCluster(hub, found, deployment, { generates, makesWorks });
  if (!cluster || isDetaching(cluster) || holdOf(context, FAMILY, cluster)) return { state: 'changed' };
  const ownHubUrl = klusterletConfig?.hubKubeAPIServerConfig?.url;
  const delivery: Delivery = generates
    ? await generateDelivery(context, cluster, { secrets, works, ownHubUrl, makesWorks }).catch(
        async (error: unknown) => {
          const message = `Cannot prepare the import: ${asProblem(error).message}`;
          if (!isTrue(cluster, IMPORT_CONDITION)) await setImportCondition(hub, cluster, 'ImportFailed', message);
          throw error;
        },
      )
    : { importSecret: findNamed(secrets, importSecretOf(name)), works };

  const { importSecret } = delivery;
  const { credential, gate: credentialGate } = chooseCredential(cluster, deployment, secrets);
  // An agent that finds no works on its hub evicts what it has applied, itself included.
  const gate =
    credentialGate ?? (delivery.works.length === 0 ? 'noWorks' : importSecret ? undefined : 'noImportSecret');
  const autoImport = findNamed(secrets, Secret.named(AUTO_IMPORT_SECRET));
  const isDue = !gate && importSecret && (await isInstallDue(context, cluster, importSecret, autoImport));
  const installation = installationOf(cluster);
  const life = tokenLifeOf(importSecret);
  const facts: ImportFacts = {
    state: 'importing',
    claimedUid: generates ? cluster.metadata.uid : undefined,
    gate,
    installWith: isDue ? credential : undefined,
    installedAt: installation && Date.parse(installation.at),
    joinTimeoutMs: config.joinTimeout,
    reimport: reimportOf(cluster),
    hasUnusedSecret:
      !isDue && autoImport !== undefined && autoImport.metadata.annotations?.[KEEP_SECRET_ANNOTATION] === undefined,
    signingRequests,
    ...agentFactsOf(cluster, delivery),
    tokenExpiresAt: life?.expiresAt,
    tokenRenewsAt: life && generates ? renewalTime(life) : undefined,
  };
  await reportWait(context, cluster, facts);
  return facts;
}

/** An unsupported cluster is another controller's to tear down, unless we had taken it on before it became so. */
async function prepareDetach(context: ImportContext, cluster: ManagedCluster): Promise<Preparation> {
  const { name } = cluster.metadata;
  const secrets = await context.hub.list(Secret, { namespace: name });
  if (findNamed(secrets, importSecretOf(name))?.metadata.labels?.[MANAGED_BY_LABEL]) return { state: 'detaching' };
  const config = await klusterletConfigOf(context, cluster).catch((error: unknown) => {
    if (error instanceof KubeError) throw error;
    return undefined; // A config that is missing must not hold a detach.
  });
  const isBegun = withDetachTaint(cluster, true) === undefined;
  const unsupported = isBegun
    ? undefined
    : (unsupportedCluster(cluster) ?? unsupportedSetUp(secrets, config, await context.generatesManifests()));
  if (!unsupported) return { state: 'detaching' };
  const held = `It is not detached either; to withdraw a request, remove annotation ${DETACH_ANNOTATION}.`;
  return { state: 'unsupported', cause: unsupported.cause, message: `${unsupported.message} ${held}` };
}

/** Reads every gate and, unless one of them holds the cluster, brings its objects on the hub up to date. */
export async function prepareImport(context: ImportContext, name: string): Promise<Preparation> {
  const cluster = await context.hub.get(ManagedCluster.named(name));
  if (!cluster) return { state: 'gone' };
  const hold = holdOf(context, FAMILY, cluster);
  if (hold?.state === 'paused') {
    return { ...hold, tokenExpiresAt: tokenLifeOf(await context.hub.get(importSecretOf(name)))?.expiresAt };
  }
  if (hold) return hold;
  if (isDetaching(cluster)) return prepareDetach(context, cluster);
  const unsupported = unsupportedCluster(cluster);
  return unsupported ? { state: 'unsupported', ...unsupported } : prepareCluster(context, cluster);
}
