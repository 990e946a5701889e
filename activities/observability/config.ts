import { z } from 'zod';
import { isDnsLabel } from '../../kube/objects.ts';
import { labelSelectorSchema } from '../../kube/selectors.ts';
import { durationSchema } from '../shared/durations.ts';

const MIN_TOKEN_LIFETIME_MS = 600_000;

const namespaceSchema = z.string().refine(isDnsLabel, 'must be a namespace name');

export const observabilityConfigSchema = z.strictObject({
  clusterSelector: labelSelectorSchema.default({}),
  agentNamespace: namespaceSchema.default('open-cluster-management-addon-observability'),
  operatorNamespace: namespaceSchema.default('open-cluster-management'),
  tokenLifetime: durationSchema.refine((ms) => ms >= MIN_TOKEN_LIFETIME_MS, 'must be at least 10m').prefault('360d'),
  agentTimeout: durationSchema.prefault('5m'),
  cleanupTimeout: durationSchema.prefault('5m'),
  restoreGrace: durationSchema.prefault('1h'),
  obeyMcoPause: z.boolean().default(true),
});

export type ObservabilityConfig = z.infer<typeof observabilityConfigSchema>;
