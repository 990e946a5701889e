import { channel } from 'node:diagnostics_channel';
import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Pool, ProxyAgent, type Dispatcher } from 'undici';
import { KubeError, networkError, statusError } from './errors.ts';
import type { StringMap } from './objects.ts';
import { Problem } from './problem.ts';

/** Where an API server is and how to sign in to it. Certificates and keys are PEM text. */
export interface Endpoint {
  server: string;
  ca?: string;
  tlsServerName?: string;
  skipTlsVerify?: boolean;
  proxyUrl?: string;
  token?: string;
  cert?: string;
  key?: string;
  impersonate?: string;
}

/** Asked again every minute and after a 401, so rotated files and plugin tokens are picked up. */
export type EndpointSource = () => Endpoint | Promise<Endpoint>;

export interface TransportOptions {
  connections?: number;
  timeoutMs?: number;
  connectTimeoutMs?: number;
  maxResponseBytes?: number;
}

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  /** What the request does, for error messages: `read Secret a/b`. */
  action: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: StringMap;
  body?: unknown;
  signal?: AbortSignal;
}

export type Send = (request: Request) => Promise<unknown>;

/** Every request's outcome is published here, for whoever counts them. */
export const REQUEST_CHANNEL = 'fleetwright:kubernetes-request';

export interface RequestOutcome {
  method: string;
  status: number;
}

const outcomes = channel(REQUEST_CHANNEL);

interface Session {
  endpoint: Endpoint;
  url: URL;
  requests: Dispatcher;
  /** Watches hold their connection, so they must not use up the bounded pool. */
  watches: Dispatcher;
}

const CREDENTIAL_REFRESH_MS = 60_000;
/** Long, since giving up on a busy server only to connect again adds to the handshakes that it is behind on. */
const CONNECT_TIMEOUT_MS = 25_000;
const MAX_THROTTLED_ATTEMPTS = 4;
const MAX_RETRY_AFTER_SEC = 10;

const connectionIdentity = ({ token: _token, ...rest }: Endpoint): string => JSON.stringify(rest);

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Pooled HTTP to one API server, with deadlines, throttling and credential refresh. */
export class Transport {
  /** Sees every request but watches, to any cluster. It is process-wide so that no client can slip past a dry run. */
  static interceptor?: (server: string, request: Request, send: Send) => Promise<unknown>;
  /** Delays a write. Reads are never delayed, since the urgent share some of them with the rest. */
  static turnToWrite?: () => Promise<void> | undefined;
  /** Throws to stop a write from being sent. */
  static beforeWrite?: () => void;

  private session?: Session;
  private refreshing?: Promise<Session>;
  private refreshAt = 0;

  constructor(
    private readonly source: EndpointSource,
    private readonly options: TransportOptions = {},
  ) {}

  async json<T>(request: Request): Promise<T> {
    if (request.method !== 'GET') await Transport.turnToWrite?.();
    if (!Transport.interceptor) return this.exchange(request);
    const { endpoint } = await this.currentSession();
    return Transport.interceptor(endpoint.server, request, (sent) => this.exchange(sent)) as Promise<T>;
  }

  private async exchange<T>(request: Request): Promise<T> {
    const deadline = new AbortController();
    // One deadline for the whole exchange: per-chunk timeouts would let a trickling server hold a step forever.
    const timer = setTimeout(() => {
      deadline.abort(new DOMException('deadline passed', 'TimeoutError'));
    }, this.options.timeoutMs ?? 30_000);
    try {
      const response = await this.send({ ...request, signal: deadline.signal }, 'requests');
      const body = parseJson(await this.text(request, response));
      if (body !== undefined) return body as T;
      throw new KubeError(0, 'Not a Kubernetes API', `${request.action}: the answer is not JSON`, {
        nextAction: "Check the API server's address.",
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /** The body of a long-running request. The caller ends it through `request.signal`. */
  async stream(request: Request): Promise<Dispatcher.ResponseData['body']> {
    return (await this.send(request, 'watches')).body;
  }

  async close(): Promise<void> {
    await Promise.all([this.session?.requests.destroy(), this.session?.watches.destroy()]);
  }

  private async send(request: Request, pool: 'requests' | 'watches'): Promise<Dispatcher.ResponseData> {
    for (let attempt = 1; ; attempt++) {
      const session = await this.currentSession();
      if (request.method !== 'GET') Transport.beforeWrite?.();
      const response = await this.dispatch(session, request, pool);
      if (response.statusCode < 300) return response;

      const body = parseJson(await this.text(request, response));
      if (response.statusCode === 429 && attempt < MAX_THROTTLED_ATTEMPTS) {
        await sleep(Math.min(Number(response.headers['retry-after']) || 1, MAX_RETRY_AFTER_SEC) * 1000);
        continue;
      }
      if (response.statusCode === 401 && attempt === 1) {
        this.refreshAt = 0;
        const { token, cert } = (await this.currentSession()).endpoint;
        if (token !== session.endpoint.token || cert !== session.endpoint.cert) continue;
      }
      throw statusError(request.action, response.statusCode, body, session.endpoint.token);
    }
  }

  private async dispatch(
    session: Session,
    request: Request,
    pool: 'requests' | 'watches',
  ): Promise<Dispatcher.ResponseData> {
    const { endpoint, url } = session;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) query.set(name, String(value));
    }
    try {
      const response = await session[pool].request({
        origin: url.origin,
        method: request.method,
        path: `${url.pathname.replace(/\/$/, '')}${request.path}${query.size ? `?${query.toString()}` : ''}`,
        headers: {
          accept: 'application/json',
          'content-type': 'application/json',
          'user-agent': 'fleetwright',
          ...(endpoint.token && { authorization: `Bearer ${endpoint.token}` }),
          ...(endpoint.impersonate && { 'impersonate-user': endpoint.impersonate }),
          ...request.headers,
        },
        body: request.body === undefined ? undefined : JSON.stringify(request.body),
        signal: request.signal,
      });
      outcomes.publish({ method: request.method, status: response.statusCode } satisfies RequestOutcome);
      return response;
    } catch (error) {
      outcomes.publish({ method: request.method, status: 0 } satisfies RequestOutcome);
      throw networkError(request.action, url.host, error);
    }
  }

  private async text(request: Request, response: Dispatcher.ResponseData): Promise<string> {
    try {
      return await response.body.text();
    } catch (error) {
      throw networkError(request.action, this.session?.url.host ?? 'the server', error);
    }
  }

  private currentSession(): Session | Promise<Session> {
    if (this.session && Date.now() < this.refreshAt) return this.session;
    return (this.refreshing ??= this.refresh().finally(() => (this.refreshing = undefined)));
  }

  private async refresh(): Promise<Session> {
    const endpoint = await this.source();
    const previous = this.session;
    if (previous && connectionIdentity(previous.endpoint) === connectionIdentity(endpoint)) {
      this.session = { ...previous, endpoint };
    } else {
      this.session = this.open(endpoint);
      void Promise.allSettled([previous?.requests.close(), previous?.watches.close()]);
    }
    this.refreshAt = Date.now() + CREDENTIAL_REFRESH_MS;
    return this.session;
  }

  private open(endpoint: Endpoint): Session {
    const { ca, cert, key, tlsServerName, proxyUrl } = endpoint;
    const url = new URL(endpoint.server);
    let secureContext;
    try {
      secureContext = createSecureContext({ ca, cert, key });
    } catch {
      throw new Problem('Invalid credentials', `the client certificate or key for ${url.host} is not usable PEM`);
    }
    const connect = {
      secureContext,
      rejectUnauthorized: !endpoint.skipTlsVerify,
      timeout: this.options.connectTimeoutMs ?? CONNECT_TIMEOUT_MS,
      ...(tlsServerName && !isIP(tlsServerName) && { servername: tlsServerName }),
    };
    const pool = (options: Pool.Options): Dispatcher =>
      proxyUrl
        ? new ProxyAgent({ ...options, uri: proxyUrl, requestTls: connect })
        : new Pool(url.origin, { ...options, connect });
    return {
      endpoint,
      url,
      requests: pool({
        connections: this.options.connections ?? 64,
        keepAliveTimeout: 60_000,
        maxResponseSize: this.options.maxResponseBytes,
      }),
      watches: pool({ bodyTimeout: 0 }),
    };
  }
}
