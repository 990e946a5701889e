type Step = '*' | ((character: string) => boolean);

const TOKEN = /\\(.)|\[(\^?)((?:\\.|[^\]\\])+)\]|(.)/gsu;
const RANGE = /\\?(.)(?:-\\?(.))?/gsu;

/** Undefined for a malformed pattern. */
function stepsOf(pattern: string): Step[] | undefined {
  const steps: Step[] = [];
  for (const [, escaped, negated, members, plain] of pattern.matchAll(TOKEN)) {
    if (plain === '[' || plain === '\\') return undefined;
    if (members) {
      const ranges = [...members.matchAll(RANGE)].map(([, low = '', high = low]) => ({ low, high }));
      steps.push((character) => ranges.some(({ low, high }) => low <= character && character <= high) === !negated);
    } else {
      steps.push(plain === '*' ? '*' : (character) => plain === '?' || character === (escaped ?? plain));
    }
  }
  return steps;
}

/** `text` without the shortest or longest non-empty prefix that matches the glob. It never backtracks. */
export function trimPrefix(text: string, pattern: string, longest: boolean): string {
  const characters = Array.from(text);
  let ends = [0];
  for (const step of stepsOf(pattern) ?? []) {
    const [first] = ends;
    if (first === undefined) break;
    ends =
      step === '*'
        ? Array.from({ length: characters.length - first + 1 }, (_, offset) => first + offset)
        : ends.filter((end) => end < characters.length && step(characters[end] ?? '')).map((end) => end + 1);
  }
  return characters.slice(ends.filter((end) => end > 0).at(longest ? -1 : 0) ?? 0).join('');
}

const reversed = (text: string): string => Array.from(text).reverse().join('');

/** The pattern is read backwards, as clusterctl reads it, so a character class matches nothing here. */
export function trimSuffix(text: string, pattern: string, longest: boolean): string {
  return reversed(trimPrefix(reversed(text), reversed(pattern), longest));
}
