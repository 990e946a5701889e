import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool, type Dispatcher } from 'undici';
import { KLUSTERLET_CRD } from '../activities/import/klusterlet-crd.ts';
import { installCrd } from '../kube/crd.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Endpoint } from '../kube/transport.ts';
import type { SandboxCluster } from './cluster.ts';
import { LOOPBACK } from './server-process.ts';

export interface DryRunProxy {
  endpoint: Endpoint;
  /** `METHOD /path` of each request so far. */
  requests: string[];
  stop: () => Promise<void>;
}

/**
 * A stand-in for any number of empty managed clusters: one real API server, with `dryRun=All` added to every write.
 * Each import is validated for real, and none sees another's objects.
 */
export async function startDryRunProxy(cluster: SandboxCluster, latencyMs = 0): Promise<DryRunProxy> {
  await installCrd(cluster.client, KLUSTERLET_CRD);
  await ignoring([409], cluster.client.create(Namespace.named('open-cluster-management-agent')));

  const { server: origin, ca, cert, key } = cluster.endpoint;
  const upstream = new Pool(origin, { connect: { ca, cert, key }, connections: 64 });
  const token = `proxy-${crypto.randomUUID()}`;
  const requests: string[] = [];

  const server = createServer(await cluster.authority.issue({ commonName: 'proxy' }), (request, response) => {
    const forward = async (): Promise<void> => {
      const url = new URL(request.url ?? '/', origin);
      const method = request.method as Dispatcher.HttpMethod;
      requests.push(`${method} ${url.pathname}`);
      if (request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end();
      if (method !== 'GET') url.searchParams.set('dryRun', 'All');
      const { accept, 'content-type': contentType } = request.headers;
      const body = await buffer(request);
      if (latencyMs > 0) await sleep(latencyMs);
      const answer = await upstream.request({
        method,
        path: url.pathname + url.search,
        headers: { accept, 'content-type': contentType },
        body,
      });
      response
        .writeHead(answer.statusCode, { 'content-type': answer.headers['content-type'] })
        .end(await buffer(answer.body));
    };
    forward().catch(() => response.destroy());
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  return {
    endpoint: { server: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`, ca, token },
    requests,
    async stop() {
      server.close().closeAllConnections();
      await upstream.destroy();
    },
  };
}
