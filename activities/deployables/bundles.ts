import type { KubeClient } from '../../kube/client.ts';
import { hashOf } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { render } from './render.ts';
import type { Revision } from './revision.ts';
import { bundleOf, type Bundle, type WorkOwner } from './work-plan.ts';
import { learnedFrom, type Entry } from './work-reading.ts';

/** Stands for every cluster that no override names. */
export const ANY_CLUSTER = '*';

function once<T>(cache: Map<string, T>, key: string, make: () => T): T {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}

/** Renders each revision once for all the clusters that get the same objects. */
export class Bundles {
  private readonly revisions = new Map<string, Promise<{ revision: Revision; named: Set<string> } | undefined>>();
  private readonly bundles = new Map<string, Promise<Bundle | Problem>>();

  constructor(
    private readonly hub: KubeClient,
    private readonly owner: WorkOwner,
    private readonly read: (id: string) => Promise<Revision | undefined>,
  ) {}

  /** A Problem if the revision is wrong for this cluster, and undefined if it is no longer stored. */
  async get(id: string, cluster: string, entries: Entry[] = []): Promise<Bundle | Problem | undefined> {
    const stored = await once(this.revisions, id, async () => {
      const revision = await this.read(id);
      const overrides = revision?.sources.flatMap((source) => source.overrides);
      return revision && { revision, named: new Set(overrides?.map(({ clusterName }) => clusterName)) };
    });
    if (!stored) return undefined;
    const variant = stored.named.has(cluster) ? cluster : ANY_CLUSTER;
    const make = async (known: Entry[]): Promise<Bundle | Problem> => {
      const { items, problems } = await render(this.hub, stored.revision, {
        ...this.owner,
        cluster: variant,
        learned: (type) => learnedFrom(known, type),
      });
      try {
        return problems[0] ?? bundleOf(this.owner, id, items);
      } catch (error) {
        if (error instanceof Problem) return error;
        throw error;
      }
    };

    const plain = await once(this.bundles, `${id}/${variant}`, () => make([]));
    const unknown = plain instanceof Problem ? [] : plain.items.filter(({ resource }) => !resource);
    if (unknown.length === 0) return plain;
    const learned = hashOf(unknown.map(({ manifest }) => learnedFrom(entries, manifest)));
    return once(this.bundles, `${id}/${variant}/${learned}`, () => make(entries));
  }
}
