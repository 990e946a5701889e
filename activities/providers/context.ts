import { LRUCache } from 'lru-cache';
import type { Dependencies } from '../shared/dependencies.ts';
import type { ProvidersConfig } from './config.ts';
import type { Rendering } from './render.ts';
import type { Contents, Desired } from './revision.ts';

/** The dependencies, the settings, and caches. Each entry names the versions that it is good for, so none goes stale. */
export interface ProviderContext extends Dependencies {
  config: ProvidersConfig;
  /** By provider: its latest rendering, and the digest of the inputs behind it. */
  renderings: Map<string, { inputs: string; rendering: Rendering; desired?: Desired }>;
  /** By record key. A revision never changes. */
  revisions: LRUCache<string, Contents>;
  /** By object identity: the revision, UID and resourceVersion at which it was found right and ready. */
  verified: LRUCache<string, string>;
  /** By object identity: how often it has been repaired in the minute since the first time. */
  repairCounts: LRUCache<string, number>;
}

export function createProviderContext(dependencies: Dependencies, config: ProvidersConfig): ProviderContext {
  return {
    ...dependencies,
    config,
    renderings: new Map(),
    revisions: new LRUCache({ max: 16 }),
    verified: new LRUCache({ max: 10_000 }),
    repairCounts: new LRUCache({ max: 10_000, ttl: 60_000, noUpdateTTL: true }),
  };
}
