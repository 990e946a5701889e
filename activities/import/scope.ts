import type { KubeClient } from '../../kube/client.ts';
import { isTrue } from '../../kube/conditions.ts';
import type { Secret } from '../../kube/kinds.ts';
import { describeObject, isDnsLabel } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { JOINED, type ManagedCluster } from '../shared/ocm.ts';
import { ROSA_SECRET_TYPE } from './credentials.ts';
import { KlusterletConfig } from './kinds.ts';
import {
  AUTO_IMPORT_SECRET,
  CLEANUP_FINALIZER,
  DEPLOY_MODE_ANNOTATION,
  findNamed,
  IMMEDIATE_IMPORT_ANNOTATION,
  importSecretOf,
  KLUSTERLET_CONFIG_ANNOTATION,
} from './names.ts';

/** A kind of cluster that Fleetwright leaves alone. */
export interface Unsupported {
  cause: string;
  message: string;
}

export function unusableName(name: string): string | undefined {
  if (!isDnsLabel(name)) return 'A cluster name has at most 63 lower-case letters, digits and inner hyphens.';
  // Its group would be the one that every cluster's agent belongs to.
  return name === 'managed-clusters' ? 'The name managed-clusters is reserved by OCM.' : undefined;
}

export async function klusterletConfigOf(
  hub: KubeClient,
  { metadata }: ManagedCluster,
): Promise<KlusterletConfig | undefined> {
  const name = metadata.annotations?.[KLUSTERLET_CONFIG_ANNOTATION];
  if (!name) return undefined;
  const reference = KlusterletConfig.named(name);
  const found = await hub.get(reference);
  if (found) return found;
  throw new Problem('KlusterletConfig missing', `${describeObject(reference)} does not exist`, {
    blockedBy: describeObject(reference),
    nextAction: `Create it, or remove annotation ${KLUSTERLET_CONFIG_ANNOTATION}.`,
  });
}

/** What shows on the ManagedCluster itself. Such a cluster is not detached either. */
export function unsupportedCluster({ metadata }: ManagedCluster): Unsupported | undefined {
  const nameFault = unusableName(metadata.name);
  if (nameFault) return { cause: 'Unusable cluster name', message: nameFault };
  return /hosted$/i.test(metadata.annotations?.[DEPLOY_MODE_ANNOTATION] ?? '')
    ? { cause: 'Hosted mode', message: 'Fleetwright does not import clusters whose agent is hosted elsewhere.' }
    : undefined;
}

export function unsupportedSetUp(
  secrets: Secret[],
  config: KlusterletConfig | undefined,
  generates: boolean,
): Unsupported | undefined {
  if (secrets.some(({ metadata, type }) => metadata.name === AUTO_IMPORT_SECRET && type === ROSA_SECRET_TYPE)) {
    return {
      cause: 'ROSA credentials',
      message: 'Fleetwright does not sign in to ROSA. A kubeconfig for the cluster works.',
    };
  }
  const { hubKubeAPIServerConfig = {}, registrationDriver, ...others } = config?.spec ?? {};
  const authType = registrationDriver?.authType ?? 'csr';
  if (authType !== 'csr') {
    const cause = authType === 'grpc' ? 'gRPC registration' : 'Unsupported registration';
    return { cause, message: `Fleetwright registers agents by CSR only, not by ${authType}.` };
  }
  // Rendering without these would silently drop, say, the proxy through which the agent reaches the hub.
  const ignored = [...Object.keys(others), ...Object.keys(hubKubeAPIServerConfig).filter((field) => field !== 'url')];
  return generates && ignored.length > 0
    ? { cause: 'Unsupported KlusterletConfig', message: `Fleetwright cannot honour ${ignored.join(', ')}.` }
    : undefined;
}

/** Such a cluster has an agent that someone else installed, which our works would overwrite. */
export function joinedByOtherMeans(cluster: ManagedCluster, secrets: Secret[]): boolean {
  const { name, annotations = {}, finalizers = [] } = cluster.metadata;
  const wasImported = finalizers.includes(CLEANUP_FINALIZER) || findNamed(secrets, importSecretOf(name)) !== undefined;
  const isRequested =
    annotations[IMMEDIATE_IMPORT_ANNOTATION] === '' ||
    secrets.some(({ metadata }) => metadata.name === AUTO_IMPORT_SECRET);
  return isTrue(cluster, JOINED) && !wasImported && !isRequested;
}
