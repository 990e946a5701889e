import { hashOf } from '../kube/objects.ts';

/** The same seed gives the same draws. Timing still differs from run to run, so a seed repeats choices, not races. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: unknown) {}

  /** From 0 up to, but not including, `limit`. */
  below(limit: number): number {
    return (limit * parseInt(hashOf([this.seed, this.drawn++]).slice(0, 8), 16)) / 2 ** 32;
  }

  chance(share: number): boolean {
    return this.below(1) < share;
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.below(items.length))] as T;
  }

  /** One whose draws do not depend on when others draw. */
  fork(): Random {
    return new Random([this.seed, this.drawn++, 'fork']);
  }
}
