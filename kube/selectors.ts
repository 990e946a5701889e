import { z } from 'zod';
import type { StringMap } from './objects.ts';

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
