import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, createServer, request as forward } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Endpoint } from '../kube/transport.ts';
import type { SandboxCluster } from './cluster.ts';
import { LOOPBACK } from './server-process.ts';

/** An answer in the server's place; a delay; no answer ever; or the request carried out and its answer lost. */
export type Fault =
  | { status: number; headers?: Record<string, string>; body?: object }
  | { until: Promise<unknown> }
  | 'silence'
  | 'lost answer';

export interface FaultProxy {
  endpoint: Endpoint;
  /** Asked about each request. Undefined passes it on. */
  fault?: (request: IncomingMessage) => Fault | undefined;
  dropConnections: () => void;
  stop: () => void;
}

/** A proxy in front of a sandbox cluster, which signs in as `credentials`. */
export async function startFaultProxy(cluster: SandboxCluster, credentials = cluster.endpoint): Promise<FaultProxy> {
  const { server: origin, ca, cert, key } = credentials;
  const agent = new Agent({ ca, cert, key, keepAlive: true });
  const server = createServer(await cluster.authority.issue({ commonName: 'fault-proxy' }), (request, response) => {
    const fault = proxy.fault?.(request);
    if (fault === 'silence') return;
    if (typeof fault === 'object' && 'status' in fault) {
      response.writeHead(fault.status, fault.headers).end(`${JSON.stringify(fault.body ?? { message: 'injected' })}\n`);
      return;
    }
    const upstream = forward(
      origin + (request.url ?? ''),
      { method: request.method, headers: request.headers, agent },
      (answer) => {
        if (fault === 'lost answer') return void response.destroy();
        response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
        answer.on('error', () => response.destroy()).pipe(response);
      },
    );
    upstream.on('error', () => response.destroy());
    response.on('close', () => response.writableFinished || upstream.destroy());
    if (typeof fault === 'object') void fault.until.then(() => request.pipe(upstream));
    else request.pipe(upstream);
  });
  server.keepAliveTimeout = 90_000; // As an API server's.
  await once(server.listen(0, LOOPBACK), 'listening');
  const proxy: FaultProxy = {
    endpoint: { server: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`, ca },
    dropConnections: () => server.closeAllConnections(),
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  return proxy;
}
