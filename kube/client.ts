import { apiPath, Discovery, pathSegment } from './discovery.ts';
import { hasStatus, ignoring, KubeError } from './errors.ts';
import { definedResource, type Kind, type Resource, type TypeName } from './kinds.ts';
import { describeObject, FIELD_MANAGER, type KubeObject, type StringMap } from './objects.ts';
import { Transport, type Endpoint, type EndpointSource, type Request, type TransportOptions } from './transport.ts';
import type { WriteLog } from './write-log.ts';

export interface ListOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface WriteOptions {
  subresource?: string;
  dryRun?: boolean;
}

export interface ClientTraits {
  /** A user name to act as. */
  impersonate?: string;
  writeLog?: WriteLog;
}

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

const PAGE_SIZE = 500;

export const metadataAccept = (as: string): StringMap => ({
  accept: `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`,
});

/** The Kubernetes verbs, on raw JSON. */
export class KubeClient {
  private constructor(
    private readonly transport: Transport,
    readonly discovery: Discovery,
    private readonly traits: ClientTraits,
  ) {}

  static connect(endpoint: Endpoint | EndpointSource, options?: TransportOptions): KubeClient {
    const transport = new Transport(typeof endpoint === 'function' ? endpoint : () => endpoint, options);
    return new KubeClient(transport, new Discovery(transport), {});
  }

  /** A client on the same connections. */
  with(traits: ClientTraits): KubeClient {
    return new KubeClient(this.transport, this.discovery, { ...this.traits, ...traits });
  }

  /** Undefined if the object, or its whole API, does not exist. */
  get<T extends KubeObject>(reference: T): Promise<T | undefined> {
    return ignoring([404], this.read(reference));
  }

  async read<T extends KubeObject>(reference: T): Promise<T> {
    const path = await this.pathOf(reference);
    return this.request({ method: 'GET', path, action: `read ${describeObject(reference)}` });
  }

  /** Every page, or an error: never a part. Empty if the API does not exist. */
  async list<T extends KubeObject>(kind: Kind<T> | TypeName, options: ListOptions = {}): Promise<T[]> {
    const items: T[] = [];
    try {
      await this.listPages(kind, options, (page) => items.push(...page));
    } catch (error) {
      if (!hasStatus(error, 404) || items.length > 0) throw error;
    }
    return items;
  }

  /** Hands over one page at a time, and returns the version to watch from. */
  async listPages<T extends KubeObject>(
    type: Kind<T> | TypeName,
    { namespace, labelSelector, fieldSelector, metadataOnly }: ListOptions,
    onPage: (items: T[]) => void,
  ): Promise<string> {
    const path = await this.collectionPath(type, namespace);
    const { apiVersion, kind } = type;
    for (let token: string | undefined; ;) {
      const page: Page<T> = await this.request({
        method: 'GET',
        path,
        action: `list ${kind} objects${namespace ? ` in ${namespace}` : ''}`,
        query: { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: token },
        headers: metadataOnly ? metadataAccept('PartialObjectMetadataList') : undefined,
      });
      // Items of built-in kinds come without their type.
      onPage((page.items ?? []).map((item) => Object.assign(item, { apiVersion, kind })));
      token = page.metadata.continue;
      if (!token) return page.metadata.resourceVersion;
    }
  }

  async create<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    const path = options.subresource
      ? await this.pathOf(object, options.subresource)
      : await this.collectionPath(object, object.metadata.namespace);
    return this.write(object, options, { method: 'POST', path, action: 'create', body: object });
  }

  /** Replaces the object; fails with 409 if it has changed since its `resourceVersion`. */
  async replace<T extends KubeObject>(object: T, options: WriteOptions = {}): Promise<T> {
    const path = await this.pathOf(object, options.subresource);
    return this.write(object, options, { method: 'PUT', path, action: 'update', body: object });
  }

  /** A JSON merge patch. If `target` was read from the server, it fails with 409 once that version is outdated. */
  async patch<T extends KubeObject>(
    target: T,
    patch: { metadata?: object; [field: string]: unknown },
    options: WriteOptions = {},
  ): Promise<T> {
    return this.write(target, options, {
      method: 'PATCH',
      path: await this.pathOf(target, options.subresource),
      action: 'update',
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { ...patch, metadata: { ...patch.metadata, resourceVersion: target.metadata.resourceVersion } },
    });
  }

  /** One server-side apply request. Most callers want `apply`, which writes only on a difference. */
  async serverSideApply<T extends KubeObject>(object: T, options: WriteOptions & { force?: boolean } = {}): Promise<T> {
    return this.write(object, options, {
      method: 'PATCH',
      path: await this.pathOf(object, options.subresource),
      action: 'apply',
      query: { force: options.force ?? true },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      body: object,
    });
  }

  /**
   * Deletes the very object that was read, never a later one of the same name. False if it is already gone.
   * With `unchanged`, fails with 409 if it has been written since.
   */
  async delete(live: KubeObject, { unchanged = false } = {}): Promise<boolean> {
    const { uid, resourceVersion } = live.metadata;
    if (!uid) throw new TypeError('Only an object that was read from the server can be deleted');
    const deletion = this.request({
      method: 'DELETE',
      path: await this.pathOf(live),
      action: `delete ${describeObject(live)}`,
      body: { propagationPolicy: 'Background', preconditions: { uid, ...(unchanged && { resourceVersion }) } },
    });
    return (await ignoring(unchanged ? [404] : [404, 409], deletion)) !== undefined;
  }

  request<T>(request: Request): Promise<T> {
    return this.transport.json(this.asUser(request));
  }

  stream(request: Request): ReturnType<Transport['stream']> {
    return this.transport.stream(this.asUser(request));
  }

  close(): Promise<void> {
    return this.transport.close();
  }

  async resourceOf(type: TypeName): Promise<Resource> {
    const resource = definedResource(type) ?? (await this.discovery.find(type));
    if (resource) return resource;
    throw new KubeError(404, 'Unknown kind', `the server does not serve ${type.kind} in ${type.apiVersion}`, {
      nextAction: 'Install its CRD, or correct apiVersion and kind.',
    });
  }

  async collectionPath(type: TypeName, namespace?: string): Promise<string> {
    const { plural, namespaced } = await this.resourceOf(type);
    const scope = namespaced && namespace !== undefined ? `/namespaces/${pathSegment(namespace)}` : '';
    return `${apiPath(type.apiVersion)}${scope}/${pathSegment(plural)}`;
  }

  async pathOf(object: KubeObject, subresource?: string): Promise<string> {
    const collection = await this.collectionPath(object, object.metadata.namespace ?? '');
    return `${collection}/${pathSegment(object.metadata.name)}${subresource ? `/${subresource}` : ''}`;
  }

  private asUser(request: Request): Request {
    const { impersonate } = this.traits;
    return impersonate ? { ...request, headers: { ...request.headers, 'impersonate-user': impersonate } } : request;
  }

  private write<T extends KubeObject>(target: T, { dryRun }: WriteOptions, request: Request): Promise<T> {
    const result = this.request<T>({
      ...request,
      action: `${request.action} ${describeObject(target)}`,
      query: {
        ...request.query,
        fieldManager: FIELD_MANAGER,
        fieldValidation: 'Ignore', // By default the server parses the body again, only to send warnings.
        dryRun: dryRun ? 'All' : undefined,
      },
    });
    const isExact = request.method === 'POST' || target.metadata.resourceVersion !== undefined;
    if (isExact && !dryRun) this.traits.writeLog?.record(target, result);
    return result;
  }
}
