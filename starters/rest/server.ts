import rateLimit from '@fastify/rate-limit';
import Fastify, { type FastifyInstance } from 'fastify';
import { readUserFile } from '../../kube/files.ts';
import { Problem } from '../../kube/problem.ts';
import type { ApiConfig, Config } from '../../workers/config.ts';
import type { Logger } from '../../workers/log.ts';
import type { Fleet } from '../operations/fleet.ts';
import { NOT_FOUND } from '../operations/statuses.ts';
import { readBinding } from '../temporal/binding.ts';
import { authenticate } from './access.ts';
import { clusterRoutes } from './cluster-routes.ts';
import { deployableRoutes } from './deployable-routes.ts';
import { serveOpenApi } from './openapi.ts';
import { sendProblem, TOO_MANY_REQUESTS } from './problems.ts';
import { workflowRoutes } from './workflow-routes.ts';

const MAX_BODY_BYTES = 4 * 1024 * 1024;
const READINESS_TIMEOUT_MS = 3000;

export interface ApiContext {
  fleet: Fleet;
  config: Config;
  log: Logger;
}

const ROUTES = [workflowRoutes, clusterRoutes, deployableRoutes];

/** Everything under /v1 is counted and then authenticated, before its body is read or the hub is asked anything. */
async function authenticatedRoutes(api: FastifyInstance, context: ApiContext): Promise<void> {
  const { requestsPerSecond } = context.config.api;
  await api.register(rateLimit, {
    global: false,
    max: requestsPerSecond,
    timeWindow: 1000,
    errorResponseBuilder: () =>
      new Problem(TOO_MANY_REQUESTS, `the limit is ${requestsPerSecond} a second from one address`, {
        nextAction: 'Slow down, or raise api.requestsPerSecond.',
      }),
  });
  api.addHook('onRequest', api.rateLimit());
  api.decorateRequest('caller', null);
  api.addHook('onRequest', async (request) => {
    request.setDecorator('caller', await authenticate(context.fleet.dependencies.hub, request.headers.authorization));
  });
  api.setNotFoundHandler(() => {
    throw new Problem(NOT_FOUND, 'there is no such route');
  });
  for (const routes of ROUTES) routes(api, context);
}

export interface ServerOptions {
  listen: ApiConfig['listen'];
  /** False serves only the probes and metrics. */
  servesV1: boolean;
  metrics: () => Promise<string>;
}

export async function startApi(
  context: ApiContext,
  { listen, servesV1, metrics }: ServerOptions,
): Promise<{ url: string; stop: () => Promise<void> }> {
  const { fleet, config, log } = context;
  const { tls } = config.api;
  const https = tls ? { cert: await readUserFile(tls.certFile), key: await readUserFile(tls.keyFile) } : null;
  const server = Fastify({
    https,
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: 60_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1000 },
  });

  // Many clients send a JSON content type even with no body, and most requests here need none.
  const parseJson = server.getDefaultJsonParser('error', 'error');
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('application/json', { parseAs: 'string' }, (request, body: string, done) => {
    if (body === '') done(null, undefined);
    else void parseJson(request, body, done);
  });
  server.setErrorHandler((error, _request, reply) => sendProblem(reply, error, log));
  server.get('/metrics', async (_request, reply) => reply.type('text/plain; version=0.0.4').send(await metrics()));
  server.get('/healthz', () => 'ok');
  server.get('/readyz', async (_request, reply) => {
    const check = fleet.temporal.withDeadline(Date.now() + READINESS_TIMEOUT_MS, () =>
      readBinding(fleet.temporal, fleet.dependencies.hub),
    );
    return check.then(
      () => 'ok',
      () => reply.code(503).send('the hub or Temporal is not answering'),
    );
  });
  if (servesV1) {
    serveOpenApi(server);
    await server.register((api) => authenticatedRoutes(api, context), { prefix: '/v1' });
  }

  try {
    return { url: await server.listen(listen), stop: () => server.close() };
  } catch (error) {
    const { code = 'error' } = error as NodeJS.ErrnoException;
    throw new Problem('Cannot listen', `cannot listen on ${listen.host}:${listen.port} (${code})`, {
      nextAction: 'Change api.listen in the config.',
    });
  }
}
