import { LRUCache } from 'lru-cache';
import type { KubeObject } from './objects.ts';

const identity = ({ kind, metadata }: KubeObject): string => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;
const version = ({ metadata }: KubeObject): string => `${metadata.uid ?? ''}/${metadata.resourceVersion ?? ''}`;

/** Remembers the versions that a client wrote, so that a watch can tell its echoes from other writers' changes. */
export class WriteLog {
  private readonly written = new LRUCache<string, true>({ max: 20_000 });
  private readonly inFlight = new Map<string, Promise<unknown>>();

  /**
   * Only writes that create the object or name the version they replace belong here. Any other write may change
   * nothing and return someone else's version, whose event would then be mistaken for an echo.
   */
  record(target: KubeObject, write: Promise<KubeObject>): void {
    const key = identity(target);
    const recorded = write.then((result) => {
      if (result.metadata.resourceVersion !== target.metadata.resourceVersion) this.written.set(version(result), true);
    });
    const settled = Promise.allSettled([recorded, this.inFlight.get(key)]).then(() => {
      if (this.inFlight.get(key) === settled) this.inFlight.delete(key);
    });
    this.inFlight.set(key, settled);
  }

  /** An event can overtake the answer to the write that caused it, so this waits for writes under way. */
  async wrote(object: KubeObject): Promise<boolean> {
    await this.inFlight.get(identity(object));
    return this.written.has(version(object));
  }
}
