import { z } from 'zod';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { labelSelectorSchema, labelsSchema, labelValueSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import type { Deployable } from './kinds.ts';

export const INVALID = 'Invalid Deployable';

export const invalid = (message: string, nextAction?: string): Problem => new Problem(INVALID, message, { nextAction });

const anyMap = z.record(z.string(), z.unknown());
const optional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

const placementSchema = z.strictObject({
  local: optional(z.boolean()),
  clusters: optional(z.array(z.object({ name: labelValueSchema }))),
  clusterSelector: optional(labelSelectorSchema),
  placementRef: optional(
    z.object({ name: z.string().min(1), kind: z.string().optional(), namespace: z.string().optional() }),
  ),
});

const dependencySchema = z.object({
  kind: z.string().optional(),
  name: z.string().min(1),
  namespace: z.string().optional(),
  labels: labelsSchema.optional(),
  annotations: z.record(z.string(), z.string()).optional(),
});

const overridesSchema = z.object({ clusterName: z.string(), clusterOverrides: z.array(anyMap) });

/** Strict, because a misspelt `placement` would read as no placement, and so as a request to remove everything. */
export const specSchema = z.strictObject({
  template: optional(anyMap),
  placement: optional(placementSchema),
  overrides: optional(z.array(overridesSchema)),
  dependencies: optional(z.array(dependencySchema)),
  channels: optional(z.array(z.string())),
});

export type Spec = z.infer<typeof specSchema>;
export type PlacementSpec = z.infer<typeof placementSchema>;
export type Dependency = z.infer<typeof dependencySchema>;
export type Overrides = z.infer<typeof overridesSchema>;

export function specOf(deployable: Deployable): Spec {
  const source = `the spec of ${describeObject(deployable)}`;
  return validate(specSchema, deployable.spec ?? {}, { reason: INVALID, source });
}

/** An empty placement, or one with only `local`, names no managed cluster. */
export function isPlaced({ placement }: Spec): boolean {
  return Boolean(placement?.placementRef ?? (placement?.clusters?.length || placement?.clusterSelector));
}

export function dependenciesOf({ dependencies = [] }: Spec): Dependency[] {
  return dependencies.filter(({ kind }) => !kind || kind === 'Deployable');
}
