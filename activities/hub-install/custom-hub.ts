import { z } from 'zod';
import { describeObject, isDnsLabel } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { labelKeySchema, labelsSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { MultiClusterHub } from './kinds.ts';
import { CUSTOM_HUB_ANNOTATION, HUB_NAMESPACE } from './names.ts';

const INVALID = 'Invalid MultiClusterHub';

/** Fields differ between releases, so unknown ones pass. Those that every release has are checked. */
const specSchema = z.looseObject(
  {
    availabilityConfig: z.enum(['Basic', 'High']).optional(),
    disableUpdateClusterImageSets: z.boolean().optional(),
    imagePullSecret: z.string().optional(),
    nodeSelector: labelsSchema.optional(),
    tolerations: z.array(z.looseObject({})).optional(),
    overrides: z
      .looseObject({ components: z.array(z.looseObject({ name: z.string(), enabled: z.boolean() })).optional() })
      .optional(),
  },
  'must be a map of settings; write {} for the defaults',
);

/** What a server adds to metadata is dropped, so the output of `kubectl get` can be used as it is. */
const metadataSchema = z.object({
  name: z
    .string()
    .refine(isDnsLabel, 'must be lower-case letters, digits and inner hyphens')
    .default('multiclusterhub'),
  namespace: z.literal(HUB_NAMESPACE, `must be ${HUB_NAMESPACE}, where the operator runs`).default(HUB_NAMESPACE),
  labels: labelsSchema.optional(),
  annotations: z.record(labelKeySchema, z.string('must be text: put values such as true in quotes')).optional(),
});

export const customHubSchema = z
  .strictObject(
    {
      apiVersion: z.literal(MultiClusterHub.apiVersion).default(MultiClusterHub.apiVersion),
      kind: z.literal(MultiClusterHub.kind).default(MultiClusterHub.kind),
      metadata: metadataSchema.prefault({}),
      spec: specSchema.nullable().transform((spec) => spec ?? {}),
      status: z.unknown().optional(),
    },
    { error: (issue) => (issue.code === 'invalid_type' ? 'must be a MultiClusterHub object' : undefined) },
  )
  .transform(({ status, ...hub }): MultiClusterHub => hub);

/** The MultiClusterHub that a cluster's annotation holds, as JSON or YAML. */
export function customHubOf(cluster: ManagedCluster): MultiClusterHub | undefined {
  const source = `annotation ${CUSTOM_HUB_ANNOTATION}`;
  const advice = { blockedBy: describeObject(cluster), nextAction: `Correct or remove ${source}.` };
  let document;
  try {
    document = parseYaml(cluster.metadata.annotations?.[CUSTOM_HUB_ANNOTATION] ?? '', source);
  } catch (error) {
    throw error instanceof Problem ? new Problem(INVALID, error.message, advice) : error;
  }
  return validate(customHubSchema.optional(), document, { reason: INVALID, source, ...advice });
}
