import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { metadataAccept, type KubeClient, type ListOptions } from './client.ts';
import { hasStatus, networkError, statusError } from './errors.ts';
import type { Kind, TypeName } from './kinds.ts';
import type { KubeObject } from './objects.ts';

export interface WatchHandlers<T> {
  /** `listed` is true when the object comes from a list, where it can stand for several missed changes. */
  changed(object: T, listed: boolean): void;
  /** `object` holds no more than its type, name and namespace if the deletion was inferred from a list. */
  deleted(object: T): void;
  failed?(error: unknown): void;
}

export interface WatchOptions extends ListOptions {
  signal: AbortSignal;
  /** Lists hold only metadata, while events hold whole objects. */
  listsMetadataOnly?: boolean;
  /** How long one connection may last. A silent one is given up a little later. */
  connectionSec?: number;
  /** How often to look for an API that does not exist yet. */
  missingApiRetryMs?: number;
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T;
}

const MAX_BACKOFF_MS = 10_000;

export const objectKey = ({ metadata }: KubeObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** Reports every change to a collection until `signal` aborts, through disconnects, expired history and restarts. */
export class Watch<T extends KubeObject> {
  /** Resolves after the first whole list. An API that does not exist counts as empty, and is waited for. */
  readonly synced: Promise<void>;
  lastHeardAt = Date.now();

  private versions = new Map<string, string | undefined>();
  private resumeFrom?: string;

  constructor(
    private readonly client: KubeClient,
    private readonly type: Kind<T> | TypeName,
    private readonly options: WatchOptions,
    private readonly handlers: WatchHandlers<T>,
  ) {
    this.synced = new Promise((resolve) => void this.run(resolve).finally(resolve));
  }

  private async run(onSynced: () => void): Promise<void> {
    const { signal, missingApiRetryMs = 5000 } = this.options;
    const isStopped = (): boolean => signal.aborted;
    for (let failures = 0; !isStopped();) {
      const startedAt = Date.now();
      let delayMs: number;
      try {
        this.resumeFrom ??= await this.relist();
        onSynced();
        await this.follow();
        failures = 0;
        delayMs = startedAt + 1000 - Date.now();
      } catch (error) {
        if (isStopped()) return;
        this.resumeFrom = undefined;
        if (hasStatus(error, 404)) {
          this.lastHeardAt = Date.now();
          onSynced();
          delayMs = missingApiRetryMs;
        } else {
          if (!hasStatus(error, 410)) this.handlers.failed?.(error);
          if (Date.now() - startedAt > MAX_BACKOFF_MS) failures = 0;
          delayMs = Math.min(100 * 2 ** failures++, MAX_BACKOFF_MS) * (0.5 + Math.random());
        }
      }
      await sleep(Math.max(delayMs, 0), undefined, { signal }).catch(() => undefined);
    }
  }

  /** Deletions are inferred only once every page has arrived. */
  private async relist(): Promise<string> {
    const unseen = new Set(this.versions.keys());
    const options = { ...this.options, ...(this.options.listsMetadataOnly && { metadataOnly: true }) };
    const version = await this.client.listPages(this.type, options, (items) => {
      for (const item of items) {
        unseen.delete(objectKey(item));
        if (this.versions.get(objectKey(item)) !== item.metadata.resourceVersion) this.report(item, true);
      }
    });
    for (const key of unseen) {
      const [namespace = '', name = ''] = key.split('/');
      const { apiVersion, kind } = this.type;
      this.versions.delete(key);
      this.handlers.deleted({ apiVersion, kind, metadata: { name, ...(namespace && { namespace }) } } as T);
    }
    this.lastHeardAt = Date.now();
    return version;
  }

  private async follow(): Promise<void> {
    const { namespace, labelSelector, fieldSelector, metadataOnly, signal, connectionSec = 45 } = this.options;
    const action = `watch ${this.type.kind} objects`;
    const connection = new AbortController();
    const abort = (): void => {
      connection.abort();
    };
    // The server ends a healthy watch on time. One that outlives that has a dead socket, which never says so.
    const deadline = setTimeout(abort, connectionSec * 1100 + 1000);
    signal.addEventListener('abort', abort);
    try {
      signal.throwIfAborted();
      const body = await this.client.stream({
        method: 'GET',
        path: await this.client.collectionPath(this.type, namespace),
        action,
        query: {
          watch: true,
          allowWatchBookmarks: true,
          resourceVersion: this.resumeFrom,
          timeoutSeconds: connectionSec,
          labelSelector,
          fieldSelector,
        },
        headers: metadataOnly ? metadataAccept('PartialObjectMetadata') : undefined,
        signal: connection.signal,
      });
      const lines = createInterface({ input: body });
      // The loop sees errors while it runs. These listeners take the abort that follows it.
      for (const emitter of [body, lines]) emitter.on('error', () => undefined);
      for await (const line of lines) {
        const { type, object } = JSON.parse(line) as WatchEvent<T>;
        if (type === 'ERROR') throw statusError(action, Number(object.code), object);
        this.handle(type, Object.assign(object, { apiVersion: this.type.apiVersion, kind: this.type.kind }));
      }
      this.lastHeardAt = Date.now();
    } catch (error) {
      const isCut = error instanceof Error && 'code' in error;
      if (!connection.signal.aborted) throw isCut ? networkError(action, 'the server', error) : error;
      this.resumeFrom = undefined;
    } finally {
      clearTimeout(deadline);
      signal.removeEventListener('abort', abort);
      abort();
    }
  }

  private handle(type: WatchEvent<T>['type'], object: T): void {
    this.lastHeardAt = Date.now();
    this.resumeFrom = object.metadata.resourceVersion;
    if (type === 'DELETED') {
      this.versions.delete(objectKey(object));
      this.handlers.deleted(object);
    } else if (type !== 'BOOKMARK') {
      this.report(object, false);
    }
  }

  private report(object: T, listed: boolean): void {
    this.handlers.changed(object, listed);
    this.versions.set(objectKey(object), object.metadata.resourceVersion);
  }
}
