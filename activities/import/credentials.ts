import { secretText, type Secret } from '../../kube/kinds.ts';
import { checkServerUrl, endpointFromUntrusted } from '../../kube/kubeconfig.ts';
import { describeObject, isDeleting } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { Endpoint } from '../../kube/transport.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import type { ClusterDeployment } from './kinds.ts';
import { AUTO_IMPORT_SECRET, DISABLE_IMPORT_ANNOTATION } from './names.ts';

export const KUBECONFIG_SECRET_TYPE = 'auto-import/kubeconfig';
const TOKEN_SECRET_TYPE = 'auto-import/kubetoken';
export const ROSA_SECRET_TYPE = 'auto-import/rosa';

const MAX_KUBECONFIG_BYTES = 256 * 1024;

/** Why the agent cannot be installed yet. */
export type Gate =
  'disabled' | 'noCredential' | 'hiveDeleting' | 'notInstalled' | 'notClaimed' | 'noMetadata' | 'noAdminSecret';

/** A reference to the way into a cluster, safe to put in history. */
export type Credential = { source: 'hub' } | { source: 'autoImport' | 'hive'; secretName: string };

export function hiveGateOf({ spec = {}, ...deployment }: ClusterDeployment): Gate | undefined {
  if (isDeleting(deployment)) return 'hiveDeleting';
  if (spec.installed !== true) return 'notInstalled';
  return spec.clusterPoolRef && !spec.clusterPoolRef.claimedTimestamp ? 'notClaimed' : undefined;
}

export function chooseCredential(
  cluster: ManagedCluster,
  deployment: ClusterDeployment | undefined,
  secrets: Secret[],
): { credential: Credential; gate?: never } | { gate: Gate; credential?: never } {
  const exists = (name: string): boolean => secrets.some((secret) => secret.metadata.name === name);
  if (cluster.metadata.annotations?.[DISABLE_IMPORT_ANNOTATION] !== undefined) return { gate: 'disabled' };
  if (exists(AUTO_IMPORT_SECRET)) return { credential: { source: 'autoImport', secretName: AUTO_IMPORT_SECRET } };
  if (isLocalCluster(cluster)) return { credential: { source: 'hub' } };
  if (!deployment) return { gate: 'noCredential' };

  const gate = hiveGateOf(deployment);
  if (gate) return { gate };
  const secretName = deployment.spec?.clusterMetadata?.adminKubeconfigSecretRef?.name;
  if (!secretName) return { gate: 'noMetadata' };
  return exists(secretName) ? { credential: { source: 'hive', secretName } } : { gate: 'noAdminSecret' };
}

export function endpointFromSecret(secret: Secret): Endpoint {
  const { type = 'Opaque' } = secret;
  const source = describeObject(secret);
  const invalid = (fault: string): Problem => new Problem('Invalid credentials', `${source} ${fault}`);
  if (![KUBECONFIG_SECRET_TYPE, TOKEN_SECRET_TYPE, 'Opaque'].includes(type))
    throw invalid(`has the unknown type ${type}`);

  const kubeconfig = secretText(secret, 'kubeconfig');
  if (kubeconfig && type !== TOKEN_SECRET_TYPE) {
    if (kubeconfig.length > MAX_KUBECONFIG_BYTES)
      throw invalid(`holds a kubeconfig over the limit of ${MAX_KUBECONFIG_BYTES / 1024} KiB`);
    return endpointFromUntrusted(kubeconfig, source);
  }
  if (type === KUBECONFIG_SECRET_TYPE) throw invalid('has no key kubeconfig');

  const [token, server] = ['token', 'server'].map((key) => secretText(secret, key)?.trim());
  if (!token || !server) throw invalid(`needs ${type === 'Opaque' ? 'key kubeconfig, or ' : ''}keys token and server`);
  return {
    server: checkServerUrl(server, source),
    token,
    ca: secretText(secret, 'ca.crt'),
    skipTlsVerify: secretText(secret, 'insecure-skip-tls-verify')?.trim() === 'true',
  };
}
