import fc from 'fast-check';

/** Checks a property with a fixed seed, so that a run always repeats. */
export function holds(...arbitrariesThenCheck) {
  fc.assert(fc.property(...arbitrariesThenCheck), { seed: 1, numRuns: 200 });
}
