import { randomUUID } from 'node:crypto';
import { IN_CLUSTER_URL } from '../../activities/import/hub-address.ts';
import { AVAILABLE, CLUSTER_NAME_LABEL, JOINED, ManagedCluster } from '../../activities/shared/ocm.ts';
import { KubeClient } from '../../kube/client.ts';
import { mergeConditions } from '../../kube/conditions.ts';
import { edit } from '../../kube/edit.ts';
import { CertificateSigningRequest } from '../../kube/kinds.ts';
import { inlineParts, parseKubeconfig, selectContext } from '../../kube/kubeconfig.ts';
import { fromBase64, toBase64 } from '../../kube/objects.ts';
import type { Endpoint } from '../../kube/transport.ts';
import { newCertificateRequest } from '../pki.ts';
import { pause } from './controller.ts';
import { leaseMsOf, leaseOf } from './registration-hub.ts';

const POLL_MS = 100;
const MAX_HEARTBEAT_MS = 10_000;

/** `own` is the cluster that the agent runs on, which is where the in-cluster address would lead a pod. */
export function bootstrapEndpoint(kubeconfig: string, own: Endpoint): Endpoint {
  const context = selectContext(parseKubeconfig(kubeconfig, 'the bootstrap kubeconfig'), 'the bootstrap kubeconfig');
  const server = context.cluster.server ?? '';
  return { ...inlineParts(context), ...(server === IN_CLUSTER_URL ? { server: own.server, ca: own.ca } : { server }) };
}

/** Asks the hub for a certificate with the bootstrap token, and waits until it is approved and signed. */
export async function requestIdentity(bootstrap: Endpoint, cluster: string, signal: AbortSignal): Promise<Endpoint> {
  const group = `system:open-cluster-management:${cluster}`;
  const agent = randomUUID().slice(0, 8);
  const { request, key } = await newCertificateRequest({
    commonName: `${group}:${agent}`,
    organisations: [group, 'system:open-cluster-management:managed-clusters'],
  });
  const hub = KubeClient.connect(bootstrap);
  try {
    const created = await hub.create({
      ...CertificateSigningRequest.named(`${cluster}-${agent}`, undefined, {
        labels: { [CLUSTER_NAME_LABEL]: cluster },
      }),
      spec: {
        request: toBase64(request),
        signerName: 'kubernetes.io/kube-apiserver-client',
        usages: ['digital signature', 'key encipherment', 'client auth'],
      },
    });
    while (await pause(POLL_MS, signal)) {
      const certificate = (await hub.get<CertificateSigningRequest>(created))?.status?.certificate;
      if (certificate) return { server: bootstrap.server, ca: bootstrap.ca, cert: fromBase64(certificate), key };
    }
    throw new Error('The agent was stopped');
  } finally {
    await hub.close();
  }
}

/** Reports the cluster as joined and available, and renews its lease. Returns when to do so again. */
export async function heartbeat(hub: KubeClient, name: string, kubernetes: string): Promise<number> {
  const cluster = await edit(
    hub,
    ManagedCluster.named(name),
    ({ status }) => {
      const conditions = mergeConditions(status?.conditions, [
        { type: JOINED, status: 'True', reason: 'ManagedClusterJoined', message: 'The stand-in agent joined' },
        {
          type: AVAILABLE,
          status: 'True',
          reason: 'ManagedClusterAvailable',
          message: 'The stand-in agent is running',
        },
      ]);
      return conditions && { status: { conditions, version: { kubernetes } } };
    },
    { subresource: 'status' },
  );
  const lease = await hub.get(leaseOf(name));
  if (lease)
    await hub.replace({ ...lease, spec: { ...lease.spec, renewTime: new Date().toISOString().replace('Z', '000Z') } });
  return Math.min(cluster ? leaseMsOf(cluster) : Infinity, MAX_HEARTBEAT_MS);
}
