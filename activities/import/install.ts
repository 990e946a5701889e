import { KubeClient } from '../../kube/client.ts';
import { isTrue } from '../../kube/conditions.ts';
import { edit, editMetadata, metadataPatch, type MergePatch } from '../../kube/edit.ts';
import { hasStatus, ignoring, KubeError } from '../../kube/errors.ts';
import { Secret } from '../../kube/kinds.ts';
import { describeObject, timestamp } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import type { Endpoint } from '../../kube/transport.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { applyAgent } from './apply-agent.ts';
import type { ImportContext } from './context.ts';
import { endpointFromSecret, type Credential } from './credentials.ts';
import { isBootstrapSecret, readImportManifests, type ImportManifests } from './import-secret.ts';
import {
  BOOTSTRAP_SECRET,
  findNamed,
  IMMEDIATE_IMPORT_ANNOTATION,
  importSecretOf,
  KEEP_SECRET_ANNOTATION,
  RESTORE_LABEL,
} from './names.ts';
import { manifestsHashOf } from './prepare.ts';
import {
  APPLIED_MESSAGE,
  IMPORT_CONDITION,
  installationOf,
  INSTALLED_ANNOTATION,
  setImportCondition,
  type Installation,
} from './progress.ts';

/** One connection, as a handshake costs more than the requests. A cluster is not trusted to answer quickly or briefly. */
const CLUSTER_CONNECTION = {
  connections: 1,
  timeoutMs: 15_000,
  connectTimeoutMs: 5000,
  maxResponseBytes: 8 * 1024 * 1024,
};

const isReimportRequested = (cluster: ManagedCluster): boolean =>
  cluster.metadata.annotations?.[IMMEDIATE_IMPORT_ANNOTATION] === '';

/** After a hub restore the agent already runs, and needs only to be pointed at the new hub. */
function manifestsFor(importSecret: Secret, credential: Secret | undefined): ImportManifests {
  const manifests = readImportManifests(importSecret);
  if (credential?.metadata.labels?.[RESTORE_LABEL]?.toLowerCase() !== 'true') return manifests;
  const objects = manifests.objects.filter(isBootstrapSecret);
  if (objects.length > 0) return { crds: [], objects };
  throw new Problem(
    'Invalid import Secret',
    `${describeObject(importSecret)} has no Secret ${BOOTSTRAP_SECRET} to restore`,
  );
}

async function reportFailure(
  hub: KubeClient,
  cluster: ManagedCluster,
  secret: Secret | undefined,
  error: unknown,
  isUnusable: boolean,
): Promise<never> {
  const { reason, message, advice } = asProblem(error);
  const invalid = `AutoImportSecretInvalid ${cluster.metadata.name}/${secret?.metadata.name ?? ''};`;
  const attempt = `Try to import managed cluster, ${reason}: ${message}`;
  if (hasStatus(error, 409, 429, 500)) await setImportCondition(hub, cluster, 'Importing', attempt);
  else if (isUnusable) await setImportCondition(hub, cluster, 'ImportFailed', `${invalid} ${message}`);
  else if (secret && hasStatus(error, 401, 403)) {
    await setImportCondition(hub, cluster, 'ImportFailed', `${invalid} please check its permission, ${message}`);
  } else await setImportCondition(hub, cluster, 'ImportFailed', attempt);
  throw new Problem(reason, message, {
    blockedBy:
      advice.blockedBy ?? (secret && (isUnusable || error instanceof KubeError) ? describeObject(secret) : undefined),
    nextAction: advice.nextAction ?? (isUnusable ? 'Correct the Secret.' : undefined),
  });
}

function withServerUrl({ spec }: ManagedCluster, url: string | undefined): MergePatch | undefined {
  const configs = spec?.managedClusterClientConfigs ?? [];
  if (!url || configs.some((config) => config.url.replace(/\/$/, '') === url)) return undefined;
  return { spec: { managedClusterClientConfigs: [...configs, { url }] } };
}

function recordInstallation(
  hub: KubeClient,
  cluster: ManagedCluster,
  importSecret: Secret,
  serverUrl?: string,
): Promise<ManagedCluster | undefined> {
  const manifestsHash = manifestsHashOf(importSecret);
  const earlier = installationOf(cluster);
  const requested = isReimportRequested(cluster) || undefined;
  const installation: Installation = {
    clusterUid: cluster.metadata.uid ?? '',
    manifestsHash,
    at: earlier?.manifestsHash === manifestsHash && earlier.requested === requested ? earlier.at : timestamp(),
    requested,
  };
  return edit(hub, cluster, (current) => {
    const metadata = metadataPatch(current, { annotations: { [INSTALLED_ANNOTATION]: JSON.stringify(installation) } });
    const spec = withServerUrl(current, serverUrl);
    return (metadata ?? spec) && { ...metadata, ...spec };
  });
}

/** Applies the import Secret's manifests to the cluster. Undefined if an input has gone since it was chosen. */
export async function installAgent(
  context: ImportContext,
  cluster: ManagedCluster,
  credential: Credential,
  generates: boolean,
): Promise<{ installedAt: number } | undefined> {
  const { hub } = context;
  const { name } = cluster.metadata;
  const secrets = await hub.list(Secret, { namespace: name });
  const importSecret = findNamed(secrets, importSecretOf(name));
  const secret = credential.source === 'hub' ? undefined : findNamed(secrets, Secret.named(credential.secretName));
  if (!importSecret || (credential.source !== 'hub' && !secret)) return undefined;

  let endpoint: Endpoint | undefined;
  try {
    endpoint = secret && endpointFromSecret(secret);
  } catch (error) {
    return reportFailure(hub, cluster, secret, error, true);
  }
  const remote = endpoint && KubeClient.connect(endpoint, CLUSTER_CONNECTION);
  let changed;
  try {
    const options = { updatesCrds: !generates, takesOver: isReimportRequested(cluster) };
    changed = await applyAgent(remote ?? hub, manifestsFor(importSecret, secret), options);
  } catch (error) {
    return await reportFailure(hub, cluster, secret, error, asProblem(error).reason === 'Invalid credentials');
  } finally {
    await remote?.close();
  }

  const isAutoImport = credential.source === 'autoImport';
  const recorded = await recordInstallation(hub, cluster, importSecret, isAutoImport ? endpoint?.server : undefined);
  if (!recorded) return undefined;
  if (changed || !isTrue(recorded, IMPORT_CONDITION))
    await setImportCondition(hub, recorded, 'Importing', APPLIED_MESSAGE);
  if (isAutoImport && secret && secret.metadata.annotations?.[KEEP_SECRET_ANNOTATION] === undefined) {
    // If it was edited meanwhile it holds credentials that have not been used, and stays.
    await ignoring([409], hub.delete(secret, { unchanged: true }));
  }
  return { installedAt: Date.parse(installationOf(recorded)?.at ?? '') };
}

export async function markImported(hub: KubeClient, cluster: ManagedCluster): Promise<void> {
  const { requested, ...installation } = installationOf(cluster) ?? {};
  const completion = {
    [INSTALLED_ANNOTATION]: JSON.stringify(installation),
    ...(isReimportRequested(cluster) && { [IMMEDIATE_IMPORT_ANNOTATION]: 'Completed' }),
  };
  await setImportCondition(hub, cluster, 'Imported', 'Import succeeded');
  if (requested) await editMetadata(hub, cluster, { annotations: completion });
}
