import { randomUUID } from 'node:crypto';
import { hasStatus, ignoring, KubeError } from './errors.ts';
import { mergePatch } from './merge-patch.ts';
import { timestamp, type KubeObject } from './objects.ts';
import { matchesSelector, parseSelector } from './selectors.ts';
import type { Request, Send } from './transport.ts';

const RESOURCE_PATH =
  /^(?<api>\/api\/[^/]+|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/(?<namespace>[^/]+)(?=\/(?!status$)))?\/(?<plural>[^/]+)(?:\/(?<name>[^/]+)(?:\/(?<subresource>.+))?)?$/;

/** What would have become of one object. Either side is undefined where it does not exist. */
export interface PretendedChange {
  server: string;
  before?: KubeObject;
  after?: KubeObject;
}

interface Target {
  server: string;
  /** Its collection across all namespaces, on its server. */
  collection: string;
  plural: string;
  namespace: string;
  name: string;
  subresource?: string;
}

interface List {
  items: KubeObject[] | null;
  metadata: { continue?: string };
}

const keyOf = (namespace = '', name: string): string => `${namespace}/${name}`;

/**
 * Lets the real logic run while no write reaches any cluster. The server validates each write with `dryRun=All`; the
 * result is kept in memory and laid over later reads, so that steps which build on each other all get their turn.
 */
export class DryRun {
  lastChangeAt = Date.now();
  private readonly collections = new Map<string, Map<string, PretendedChange>>();
  private version = 0;

  get changes(): PretendedChange[] {
    return [...this.collections.values()].flatMap((objects) => [...objects.values()]);
  }

  readonly intercept = async (server: string, request: Request, send: Send): Promise<unknown> => {
    const { api, plural = '', namespace = '', name = '', subresource } = RESOURCE_PATH.exec(request.path)?.groups ?? {};
    const target = {
      server,
      collection: `${server}${api ?? ''}/${plural}`,
      plural,
      namespace,
      name: decodeURIComponent(name),
      subresource,
    };
    if (request.method === 'GET') return name ? this.get(target, request, send) : this.list(target, request, send);
    if (plural.endsWith('reviews')) return send(request); // Questions, which store nothing.
    if (plural === 'events') return request.body;
    if (subresource === 'token') return this.token(target, request, send);
    return this.write({ ...target, name: target.name || (request.body as KubeObject).metadata.name }, request, send);
  };

  private pretended({ collection, namespace, name }: Target): PretendedChange | undefined {
    return this.collections.get(collection)?.get(keyOf(namespace, name));
  }

  private async get(target: Target, request: Request, send: Send): Promise<KubeObject> {
    const change = this.pretended(target);
    if (!change) return (await send(request)) as KubeObject;
    if (change.after) return structuredClone(change.after);
    throw new KubeError(404, 'Not found', `${request.action}: it would have been deleted`);
  }

  private async list({ collection, namespace }: Target, request: Request, send: Send): Promise<unknown> {
    const changes = this.collections.get(collection);
    if (!changes) return send(request);
    const list = ((await ignoring([404], send(request))) ?? { items: [], metadata: {} }) as List;
    const selectorOf = (name: string): ReturnType<typeof parseSelector> =>
      parseSelector(String(request.query?.[name] ?? '*'));
    const [labels, fields] = [selectorOf('labelSelector'), selectorOf('fieldSelector')];
    const pretended = [...(list.metadata.continue ? [] : changes.values())]
      .flatMap(({ after }) => after ?? [])
      .filter(
        ({ metadata }) =>
          (!namespace || metadata.namespace === namespace) &&
          matchesSelector(labels, metadata.labels) &&
          matchesSelector(fields, { 'metadata.name': metadata.name }),
      );
    const untouched = (list.items ?? []).filter(
      ({ metadata }) => !changes.has(keyOf(metadata.namespace, metadata.name)),
    );
    return { ...list, items: [...untouched, ...structuredClone(pretended)] };
  }

  /** Shaped like a token for that account, and valid nowhere. */
  private async token(target: Target, request: Request, send: Send): Promise<unknown> {
    const account = await this.get(
      target,
      { method: 'GET', path: request.path.replace(/\/token$/, ''), action: request.action },
      send,
    );
    const { expirationSeconds } = (request.body as { spec: { expirationSeconds: number } }).spec;
    const claims = Buffer.from(JSON.stringify({ uid: account.metadata.uid })).toString('base64url');
    return {
      status: {
        token: `dry-run.${claims}.unsigned`,
        expirationTimestamp: timestamp(Date.now() + expirationSeconds * 1000),
      },
    };
  }

  private async write(target: Target, request: Request, send: Send): Promise<unknown> {
    const path =
      request.method === 'POST'
        ? `${request.path}/${encodeURIComponent(target.name)}`
        : request.path.slice(0, target.subresource ? -target.subresource.length - 1 : undefined);
    const current = await ignoring([404], this.get(target, { method: 'GET', path, action: request.action }, send));
    const mayCreate = request.method === 'POST' || request.headers?.['content-type']?.includes('apply-patch');
    if (current && request.method === 'POST')
      throw new KubeError(409, 'Write conflict', `${request.action}: it already exists`);
    if (!current && !mayCreate) throw new KubeError(404, 'Not found', `${request.action}: it does not exist`);

    const after = request.method === 'DELETE' ? undefined : await this.outcome(target, request, current, send);
    if (!request.query?.dryRun) {
      const changes = this.collections.get(target.collection) ?? new Map<string, PretendedChange>();
      const before = this.pretended(target) ? this.pretended(target)?.before : current;
      this.collections.set(
        target.collection,
        changes.set(keyOf(target.namespace, target.name), { server: target.server, before, after }),
      );
      this.lastChangeAt = Date.now();
    }
    return structuredClone(after ?? current);
  }

  /** The server's own result where it can give one. It cannot for what builds on something that only we pretend. */
  private async outcome(
    target: Target,
    request: Request,
    current: KubeObject | undefined,
    send: Send,
  ): Promise<KubeObject> {
    let result: unknown;
    try {
      if (!this.pretended(target)) result = await send({ ...request, query: { ...request.query, dryRun: 'All' } });
    } catch (error) {
      const lacksPretendedRole =
        hasStatus(error, 403) && target.plural.endsWith('rolebindings') && error.message.includes('not found');
      if (current || !(hasStatus(error, 404) || lacksPretendedRole)) throw error;
    }
    const object = (result ??
      mergePatch(request.method === 'PUT' ? { status: current?.status } : current, request.body)) as KubeObject;
    const uid = current?.metadata.uid ?? randomUUID();
    const status =
      target.plural === 'customresourcedefinitions'
        ? { conditions: [{ type: 'Established', status: 'True' }] }
        : object.status;
    return {
      ...object,
      status,
      metadata: { generation: 1, ...object.metadata, uid, resourceVersion: `dry-run-${++this.version}` },
    };
  }
}
