import { readFile } from 'node:fs/promises';

const START_OF_EVERY_RUN = 'const memory = carried?.memory ?? {};';

/** A workflow bundle with `timers` timers at the start of every run, so that it can replay no other build's history. */
export async function incompatibleBundle(path: string, timers = 1): Promise<string> {
  const code = await readFile(path, 'utf8');
  const sdk = /\(0,(\w+)\.continueAsNew\)/.exec(code)?.[1];
  if (!sdk || !code.includes(START_OF_EVERY_RUN)) throw new Error('The workflow loop has changed; update this anchor');
  return code.replace(START_OF_EVERY_RUN, `${`await ${sdk}.condition(() => false, 1); `.repeat(timers)}$&`);
}
