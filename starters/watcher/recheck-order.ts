/** A set of inputs that fewer workflows of a family have than this share is unusual. */
const RARE_SHARE = 0.02;

interface Inputs {
  newestVersion: number;
  /** The kinds of the objects, as they were listed. */
  kinds: string[];
}

export interface Recheck {
  key: string;
  /** Higher goes first. */
  rank: number;
}

/** Guesses, from the first listing alone, which workflows have missed a change while nobody was watching. */
export class RecheckOrder {
  private readonly inputs = new Map<string, Inputs>();

  note(key: string, kind: string, resourceVersion: string | undefined): void {
    const inputs = this.inputs.get(key) ?? { newestVersion: 0, kinds: [] };
    inputs.newestVersion = Math.max(inputs.newestVersion, Number(resourceVersion) || 0);
    inputs.kinds.push(kind);
    this.inputs.set(key, inputs);
  }

  /** An edit shows as a recent version. A deletion leaves none, but does leave an unusual set of inputs. */
  rank(keys: string[]): Recheck[] {
    const shapes = keys.map((key) => this.inputs.get(key)?.kinds.sort().join());
    const counts = new Map<string | undefined, number>();
    for (const shape of shapes) counts.set(shape, (counts.get(shape) ?? 0) + 1);
    return keys.map((key, index) => {
      const isUnusual = (counts.get(shapes[index]) ?? 0) <= Math.max(1, RARE_SHARE * keys.length);
      return { key, rank: isUnusual ? Number.MAX_SAFE_INTEGER : (this.inputs.get(key)?.newestVersion ?? 0) };
    });
  }
}
