import { z } from 'zod';
import type { StringMap } from './objects.ts';
import { Problem } from './problem.ts';
import { validate } from './validation.ts';

const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';

export const labelKeySchema = z
  .string()
  .regex(new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}$`), 'is not a valid label key');

export const labelValueSchema = z
  .string('must be text: put values such as true or 4.14 in quotes')
  .regex(new RegExp(`^(${NAME})?$`), 'is not a valid label value');

export const labelsSchema = z.record(labelKeySchema, labelValueSchema);

const requirementSchema = z
  .strictObject({
    key: labelKeySchema,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValueSchema).optional(),
  })
  .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
    error: 'In and NotIn need values; Exists and DoesNotExist take none',
  });

export const labelSelectorSchema = z.strictObject({
  matchLabels: labelsSchema.optional(),
  matchExpressions: z.array(requirementSchema).optional(),
});

export type LabelSelector = z.infer<typeof labelSelectorSchema>;

/** An empty selector matches everything. */
export function matchesSelector(selector: LabelSelector, labels: StringMap = {}): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => valueOf(key) === value) &&
    (selector.matchExpressions ?? []).every(({ key, operator, values }) => {
      const value = valueOf(key);
      const holds = value !== undefined && (!operator.endsWith('In') || (values ?? []).includes(value));
      return operator === 'In' || operator === 'Exists' ? holds : !holds;
    })
  );
}

const REQUIREMENT =
  /^(?:(?<absent>!)?\s*(?<key>[^\s!=(),]+))(?:\s*(?<sign>==?|!=)\s*(?<value>[^\s!=(),]*)|\s+(?<set>in|notin)\s*\((?<values>[^()]*)\))?$/;

/** Reads kubectl's `-l` syntax, such as `env=prod,tier in (a,b),!legacy`. `*` selects everything; an empty one is refused. */
export function parseSelector(text: string): LabelSelector {
  // Commas inside parentheses separate values, not requirements.
  const parts = text.trim() === '*' ? [] : text.split(/,(?![^(]*\))/);
  const matchExpressions = parts.map((part) => {
    const { absent, key, sign, value, set, values } = REQUIREMENT.exec(part.trim())?.groups ?? {};
    if (key === undefined || (absent && (sign ?? set))) {
      throw new Problem(
        'Invalid selector',
        `cannot read "${part.trim()}" as a label requirement, such as env=prod, or '*' for all`,
      );
    }
    if (sign === undefined && set === undefined) return { key, operator: absent ? 'DoesNotExist' : 'Exists' };
    return {
      key,
      operator: sign === '!=' || set === 'notin' ? 'NotIn' : 'In',
      values: (value ?? values ?? '').split(',').map((item) => item.trim()),
    };
  });
  return validate(labelSelectorSchema, { matchExpressions }, { reason: 'Invalid selector', source: text });
}
