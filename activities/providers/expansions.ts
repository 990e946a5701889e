import { trimPrefix, trimSuffix } from './glob.ts';

/** No value that a ConfigMap or Secret can hold is longer. */
export const MAX_EXPANSION_LENGTH = 1024 * 1024;
const MAX_GLOB_STEPS = 10_000_000;

/** A malformed expression. Its text quotes neither the template nor a value. */
export class BadExpression extends Error {}

type Expansion = (value: string, ...args: string[]) => string;

export function requireShort(length: number): void {
  if (length > MAX_EXPANSION_LENGTH) throw new BadExpression('it expands to more than the limit of 1 MiB');
}

const first = (change: (text: string) => string): Expansion => {
  return (value) => value.replace(/^./su, change);
};

function trim(side: typeof trimPrefix, longest: boolean): Expansion {
  return (value, pattern = '') => {
    if ((value.length + pattern.length) * pattern.length > MAX_GLOB_STEPS)
      throw new BadExpression('its pattern is too long');
    return side(value, pattern, longest);
  };
}

/** Counts bytes. An offset or length that is not an integer leaves the value whole. */
function substring(value: string, ...args: string[]): string {
  if (!args.every((arg) => /^[-+]?\d+$/.test(arg))) return value;
  const [offset = 0, length] = args.map(Number);
  if (length !== undefined && length < 0) throw new BadExpression('a substring cannot have a negative length');
  return Buffer.from(value).subarray(offset).subarray(0, length).toString();
}

function replaceAll(value: string, pattern = '', replacement = ''): string {
  const parts = value.split(pattern);
  requireShort((parts.length - 1) * replacement.length);
  return parts.join(replacement);
}

/** What each operator but the defaults makes of a value. An anchored replacement with nothing changes nothing. */
export const EXPANSIONS = {
  '': (value) => value,
  length: (value) => String(Buffer.byteLength(value)),
  '^': first((text) => text.toUpperCase()),
  ',': first((text) => text.toLowerCase()),
  '^^': (value) => value.toUpperCase(),
  ',,': (value) => value.toLowerCase(),
  ':': substring,
  '#': trim(trimPrefix, false),
  '##': trim(trimPrefix, true),
  '%': trim(trimSuffix, false),
  '%%': trim(trimSuffix, true),
  '/': (value, pattern = '', replacement = '') => value.replace(pattern, () => replacement),
  '//': replaceAll,
  '/#': (value, pattern = '', replacement?: string) =>
    replacement !== undefined && value.startsWith(pattern) ? replacement + value.slice(pattern.length) : value,
  '/%': (value, pattern = '', replacement?: string) =>
    replacement !== undefined && value.endsWith(pattern)
      ? value.slice(0, value.length - pattern.length) + replacement
      : value,
} satisfies Record<string, Expansion>;
