import type { z } from 'zod';
import { Problem, type Advice } from './problem.ts';

const MAX_ISSUES = 10;

function describeIssue(issue: z.core.$ZodIssue): string {
  const path = issue.path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
  const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return path ? `${path.replace(/^\./, '')}: ${message}` : message;
}

/** Parses `value`, or throws a Problem that names each wrong field and quotes no value. */
export function validate<T>(
  schema: z.ZodType<T>,
  value: unknown,
  { reason, source, ...advice }: { reason: string; source: string } & Advice,
): T {
  const result = schema.safeParse(value, { error: (issue) => (issue.input === undefined ? 'is required' : undefined) });
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, MAX_ISSUES).map(describeIssue).join('; ');
  throw new Problem(reason, `${source}: ${issues}`, advice);
}
