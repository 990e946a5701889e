import { isTrue } from '../../kube/conditions.ts';
import type { Secret } from '../../kube/kinds.ts';
import { isDnsLabel, MANAGED_BY_LABEL } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import { JOINED, type ManagedCluster, type ManifestWork } from '../shared/ocm.ts';
import type { ImportContext } from './context.ts';
import { ROSA_SECRET_TYPE } from './credentials.ts';
import { KlusterletConfig, type ClusterDeployment } from './kinds.ts';
import {
  AUTO_IMPORT_SECRET,
  DEPLOY_MODE_ANNOTATION,
  findNamed,
  IMMEDIATE_IMPORT_ANNOTATION,
  importSecretOf,
  KLUSTERLET_CONFIG_ANNOTATION,
  WORKS_FINALIZER,
} from './names.ts';
import type { SigningRequestCounts } from './signing-requests.ts';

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

/** The cluster's own KlusterletConfig over the hub's global one. */
export async function klusterletConfigOf(
  { hub, globalKlusterletConfig }: ImportContext,
  { metadata }: ManagedCluster,
): Promise<KlusterletConfig['spec']> {
  const name = metadata.annotations?.[KLUSTERLET_CONFIG_ANNOTATION];
  const reference = name ? KlusterletConfig.named(name) : undefined;
  const [global, own] = await Promise.all([globalKlusterletConfig(), reference && hub.get(reference)]);
  if (own ?? !reference) return { ...global?.spec, ...own?.spec };
  throw new Problem('KlusterletConfig missing', `KlusterletConfig ${name ?? ''} does not exist`, {
    blockedBy: `KlusterletConfig ${name ?? ''}`,
    nextAction: `Create it, or remove annotation ${KLUSTERLET_CONFIG_ANNOTATION}.`,
  });
}

/** What shows on the ManagedCluster itself. */
export function unsupportedCluster({ metadata }: ManagedCluster): Unsupported | undefined {
  const nameFault = unusableName(metadata.name);
  if (nameFault) return { cause: 'Unusable cluster name', message: nameFault };
  return /hosted$/i.test(metadata.annotations?.[DEPLOY_MODE_ANNOTATION] ?? '')
    ? { cause: 'Hosted mode', message: 'Fleetwright does not import clusters whose agent is hosted elsewhere.' }
    : undefined;
}

/** Another controller has pointed this agent at a mirror, and adopting it would point it at images it cannot pull. */
export function unsupportedAdoption({ metadata }: ManagedCluster, secrets: Secret[]): Unsupported | undefined {
  const annotation = 'open-cluster-management.io/image-registries';
  const importSecret = findNamed(secrets, importSecretOf(metadata.name));
  if (!importSecret || importSecret.metadata.labels?.[MANAGED_BY_LABEL] || !metadata.annotations?.[annotation])
    return undefined;
  return {
    cause: 'Registry mirrors',
    message: `Fleetwright takes the agent's images from import.images, not from annotation ${annotation}.`,
  };
}

export function unsupportedSetUp(
  secrets: Secret[],
  config: KlusterletConfig['spec'],
  generates: boolean,
): Unsupported | undefined {
  if (secrets.some(({ metadata, type }) => metadata.name === AUTO_IMPORT_SECRET && type === ROSA_SECRET_TYPE)) {
    return {
      cause: 'ROSA credentials',
      message: 'Fleetwright does not sign in to ROSA. A kubeconfig for the cluster works.',
    };
  }
  const { hubKubeAPIServerConfig = {}, registrationDriver, ...others } = config ?? {};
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

export interface Evidence {
  secrets: Secret[];
  works: ManifestWork[];
  deployment?: ClusterDeployment;
  signingRequests: SigningRequestCounts;
}

/**
 * Whether the cluster's agent is, or is to be, one that an import installs. Until that shows, no klusterlet work is
 * made: the cluster may be joining by other means, such as clusteradm, and the works would overwrite its agent.
 */
export function isForImport(
  cluster: ManagedCluster,
  { secrets, works, deployment, signingRequests }: Evidence,
): boolean {
  const { annotations = {}, finalizers = [] } = cluster.metadata;
  const wasImported =
    finalizers.includes(WORKS_FINALIZER) || works.length > 0 || signingRequests.fromBootstrapAccount > 0;
  const isRequested =
    annotations[IMMEDIATE_IMPORT_ANNOTATION] === '' ||
    secrets.some(({ metadata }) => metadata.name === AUTO_IMPORT_SECRET);
  return (
    wasImported || isRequested || (!isTrue(cluster, JOINED) && (deployment !== undefined || isLocalCluster(cluster)))
  );
}
