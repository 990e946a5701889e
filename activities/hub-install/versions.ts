/** The numbers in `2.14.1`, `release-2.14` or `advanced-cluster-management.v2.14.1-7`. None for other forms. */
function numbersOf(text = ''): number[] {
  return /(?:^v?|^release-|\.v)(\d+\.\d+(?:\.\d+)?)/.exec(text)?.[1]?.split('.').map(Number) ?? [];
}

/** Compares as many places as both have, so 2.14.3 is neither older nor newer than release-2.14. */
export function isOlder(version: string | undefined, other: string | undefined): boolean {
  const others = numbersOf(other);
  const differences = numbersOf(version).map((number, place) => number - (others[place] ?? number));
  return (differences.find(Boolean) ?? 0) < 0;
}
