import { once } from 'node:events';
import { createServer, request as forward } from 'node:https';

/**
 * A proxy in front of a sandbox cluster, which signs in as `credentials`. Set `fault` to a function of the request that
 * returns `{status, headers, body}` to answer in the server's place, 'silence' to never answer, or nothing to pass it on.
 */
export async function startFaultProxy(cluster, credentials = cluster.endpoint) {
  const { server: origin, ca, cert, key } = credentials;
  const server = createServer(await cluster.authority.issue({ commonName: 'fault-proxy' }), (request, response) => {
    const fault = proxy.fault?.(request);
    if (fault === 'silence') return;
    if (fault)
      return response
        .writeHead(fault.status, fault.headers)
        .end(`${JSON.stringify(fault.body ?? { message: 'injected' })}\n`);

    const upstream = forward(
      origin + request.url,
      { method: request.method, headers: request.headers, ca, cert, key },
      (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.pipe(response);
      },
    );
    upstream.on('error', () => response.destroy());
    response.on('close', () => response.writableFinished || upstream.destroy());
    request.pipe(upstream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    fault: undefined,
    endpoint: { server: `https://127.0.0.1:${server.address().port}`, ca },
    stop: () => server.close().closeAllConnections(),
  };
  return proxy;
}
