import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { Problem, type Advice } from './problem.ts';

const MAX_ISSUES = 10;

function describeIssue(issue: z.core.$ZodIssue): string {
  const path = issue.path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
  const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return path ? `${path.replace(/^\./, '')}: ${message}` : message;
}

function unknownKey(key: string, known: string[]): string {
  const nearest = known.length > 0 ? closest(key, known) : '';
  const isTypo =
    nearest !== '' && distance(key.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, nearest.length / 3);
  const hint = isTypo ? `did you mean "${nearest}"?` : `the keys here are: ${known.join(', ') || 'none'}`;
  return `unknown key ${JSON.stringify(key)} (${hint})`;
}

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'unrecognized_keys') return issue.input === undefined ? 'is required' : undefined;
  const known = Object.keys((issue.inst as Partial<z.ZodObject> | undefined)?.shape ?? {});
  return issue.keys
    .slice(0, MAX_ISSUES)
    .map((key) => unknownKey(key.slice(0, 100), known))
    .join(', ');
}

/** Parses `value`, or throws a Problem that names each wrong field and quotes no value. */
export function validate<T>(
  schema: z.ZodType<T>,
  value: unknown,
  { reason, source, ...advice }: { reason: string; source: string } & Advice,
): T {
  const result = schema.safeParse(value, { error: plainMessage });
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, MAX_ISSUES).map(describeIssue).join('; ');
  throw new Problem(reason, `${source}: ${issues}`, advice);
}
