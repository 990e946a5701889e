import type { KubeObject } from '../../kube/objects.ts';

/** An input that at least this share of a family's workflows have is one that the others may have lost. */
const USUAL_SHARE = 0.9;

interface Inputs {
  newestVersion: number;
  /** The kind and name of each object, less the workflow's key. */
  roles: Set<string>;
}

export interface Recheck {
  key: string;
  /** Higher goes first. */
  rank: number;
}

/** Guesses, from the first listing alone, which workflows have missed a change while nobody was watching. */
export class RecheckOrder {
  private readonly inputs = new Map<string, Inputs>();

  note(key: string, { kind, metadata: { name, resourceVersion } }: KubeObject): void {
    const inputs = this.inputs.get(key) ?? { newestVersion: 0, roles: new Set() };
    inputs.newestVersion = Math.max(inputs.newestVersion, Number(resourceVersion) || 0);
    inputs.roles.add(`${kind}/${name.replace(key, '')}`);
    this.inputs.set(key, inputs);
  }

  /** An edit shows as a recent version. A deletion leaves none, but does leave a gap, and the rarest gaps go first. */
  rank(keys: string[]): Recheck[] {
    const holders = new Map<string, number>();
    for (const key of keys)
      for (const role of this.inputs.get(key)?.roles ?? []) holders.set(role, (holders.get(role) ?? 0) + 1);
    const usual = [...holders].filter(([, count]) => count >= USUAL_SHARE * keys.length).sort((a, b) => b[1] - a[1]);
    return keys.map((key) => {
      const { roles, newestVersion = 0 } = this.inputs.get(key) ?? {};
      const gap = usual.find(([role]) => !roles?.has(role));
      return { key, rank: gap ? Number.MAX_SAFE_INTEGER - (keys.length - gap[1]) : newestVersion };
    });
  }
}
