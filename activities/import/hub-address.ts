import { join } from 'node:path';
import { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { ConfigMap, Secret, secretText } from '../../kube/kinds.ts';
import { POD_CREDENTIALS_DIR } from '../../kube/local-kubeconfig.ts';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { isLocalCluster } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { Infrastructure } from '../shared/openshift.ts';
import type { ImportContext } from './context.ts';
import { ApiServerConfig } from './kinds.ts';
import { ROOT_CA_CONFIG_MAP } from './names.ts';

export const IN_CLUSTER_URL = 'https://kubernetes.default.svc:443';

/** What an OpenShift hub says about itself. Both are absent elsewhere. */
export interface HubIdentity {
  infrastructure?: Infrastructure;
  apiServer?: ApiServerConfig;
}

/** How an agent reaches the hub. */
export interface HubAddress {
  server: string;
  ca?: string;
  caFile?: string;
  proxyUrl?: string;
  /** The name of the kubeconfig's cluster entry, by which an agent notices that it has a different hub. */
  entryName?: string;
}

export async function readHubIdentity(hub: KubeClient): Promise<HubIdentity> {
  const infrastructure = await hub.get(Infrastructure.named('cluster'));
  return { infrastructure, apiServer: infrastructure && (await hub.get(ApiServerConfig.named('cluster'))) };
}

async function namedCertificate(
  hub: KubeClient,
  { apiServer }: HubIdentity,
  server: string,
): Promise<string | undefined> {
  const host = new URL(server).hostname.toLowerCase();
  const names = [host, host.replace(/^[^.]+/, '*')];
  const entry = apiServer?.spec?.servingCerts?.namedCertificates?.find((candidate) =>
    candidate.names?.some((name) => names.includes(name.toLowerCase())),
  );
  if (!entry) return undefined;
  const reference = Secret.named(entry.servingCertificate.name, 'openshift-config');
  return secretText(await hub.get(reference), 'tls.crt') ?? missingCa(describeObject(reference));
}

async function isPubliclyTrusted(server: string): Promise<boolean> {
  const client = KubeClient.connect({ server }, { timeoutMs: 5000, connectTimeoutMs: 5000 });
  try {
    await client.request({ method: 'GET', path: '/version', action: "check the hub's certificate" });
    return true;
  } catch (error) {
    if (error instanceof Problem && error.reason === 'TLS certificate not trusted') return false;
    if (hasStatus(error, 401, 403)) return true;
    throw error;
  } finally {
    await client.close();
  }
}

function missingCa(blockedBy: string): never {
  throw new Problem('Hub CA unknown', `${blockedBy} is missing or holds no certificate`, {
    blockedBy,
    nextAction: 'Wait for the hub to publish it, or set import.hubCa.',
  });
}

async function discoverCa(
  hub: KubeClient,
  identity: HubIdentity,
  server: string,
  cluster: string,
): Promise<string | undefined> {
  const named = await namedCertificate(hub, identity, server);
  if (named) return named;
  const isIbmCloud = identity.infrastructure?.status?.platformStatus?.type === 'IBMCloud';
  if (isIbmCloud && (await isPubliclyTrusted(server))) return undefined;
  const rootCa = ConfigMap.named(ROOT_CA_CONFIG_MAP, cluster);
  // A new namespace gets its copy only after a moment.
  const published = (await hub.get(rootCa)) ?? (await hub.get(ConfigMap.named(ROOT_CA_CONFIG_MAP, 'kube-system')));
  return published?.data?.['ca.crt'] ?? missingCa(describeObject(rootCa));
}

/** `ownUrl` is the cluster's own choice of hub URL, which wins over the fleet's. */
export async function hubAddressFor(
  { hub, config }: ImportContext,
  identity: HubIdentity,
  cluster: ManagedCluster,
  ownUrl?: string,
): Promise<HubAddress> {
  const entryName = identity.infrastructure?.metadata.uid;
  if (isLocalCluster(cluster) && !ownUrl) {
    return { server: IN_CLUSTER_URL, caFile: join(POD_CREDENTIALS_DIR, 'ca.crt'), entryName };
  }
  const server = ownUrl ?? config.hubUrl ?? identity.infrastructure?.status?.apiServerURL;
  if (!server || !URL.canParse(server)) {
    throw new Problem('Hub URL unknown', 'there is no valid address by which agents can reach this hub', {
      nextAction: 'Set import.hubUrl in the config and restart Fleetwright.',
    });
  }
  const ca = config.hubCa ?? (await discoverCa(hub, identity, server, cluster.metadata.name));
  return { server, ca, proxyUrl: config.hubProxyUrl, entryName };
}
