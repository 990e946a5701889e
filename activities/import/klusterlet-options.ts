import { z } from 'zod';
import { describeObject, isDnsLabel } from '../../kube/objects.ts';
import { labelsSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { AGENT_NAMESPACE_ANNOTATION, agentNamespaceOf } from '../shared/clusters.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { DEPLOY_MODE_ANNOTATION } from './names.ts';

export const NODE_SELECTOR_ANNOTATION = 'open-cluster-management/nodeSelector';
export const TOLERATIONS_ANNOTATION = 'open-cluster-management/tolerations';

const tolerationSchema = z
  .strictObject({
    key: z.string().optional(),
    operator: z.enum(['Exists', 'Equal', '']).optional(),
    value: z.string().optional(),
    effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute', '']).optional(),
    tolerationSeconds: z.int().optional(),
  })
  .refine(({ key, operator, value }) => (operator === 'Exists' ? !value : Boolean(key)), {
    error: 'operator Exists takes no value, and any other needs a key',
  });

const namespaceSchema = z
  .string()
  .refine(
    (name) => isDnsLabel(name) && name.startsWith('open-cluster-management-'),
    'must be a namespace name that begins with open-cluster-management-',
  );

const modeSchema = z
  .string()
  .transform((mode) => mode.charAt(0).toUpperCase() + mode.slice(1).toLowerCase())
  .pipe(z.enum(['Singleton', 'Default']));

const DEFAULT_TOLERATIONS = [{ key: 'node-role.kubernetes.io/infra', operator: 'Exists', effect: 'NoSchedule' }];

export interface KlusterletOptions {
  clusterName: string;
  namespace: string;
  mode: string;
  nodeSelector?: Record<string, string>;
  tolerations: object[];
  usesPriorityClass: boolean;
}

function supportsPriorityClass(version = ''): boolean {
  const [, major = 0, minor = 0] = (/^v?(\d+)\.(\d+)/.exec(version) ?? []).map(Number);
  return major > 1 || (major === 1 && minor >= 14);
}

/** The settings that a cluster's annotations choose for its agent. */
export function klusterletOptionsOf(cluster: ManagedCluster): KlusterletOptions {
  const annotations = cluster.metadata.annotations ?? {};
  const check = <T>(schema: z.ZodType<T>, annotation: string, value: unknown): T =>
    validate(schema, value, {
      reason: 'Invalid annotation',
      source: `annotation ${annotation}`,
      blockedBy: describeObject(cluster),
      nextAction: 'Correct or remove the annotation.',
    });
  const structured = <T>(schema: z.ZodType<T>, annotation: string): T | undefined =>
    check(schema.optional(), annotation, parseYaml(annotations[annotation] ?? '', `annotation ${annotation}`));
  return {
    clusterName: cluster.metadata.name,
    namespace: check(namespaceSchema, AGENT_NAMESPACE_ANNOTATION, agentNamespaceOf(cluster)),
    mode: check(modeSchema, DEPLOY_MODE_ANNOTATION, annotations[DEPLOY_MODE_ANNOTATION] ?? 'Singleton'),
    nodeSelector: structured(labelsSchema, NODE_SELECTOR_ANNOTATION),
    tolerations: structured(z.array(tolerationSchema), TOLERATIONS_ANNOTATION) ?? DEFAULT_TOLERATIONS,
    usesPriorityClass: supportsPriorityClass(cluster.status?.version?.kubernetes),
  };
}
