import { z } from 'zod';
import { durationSchema } from '../shared/durations.ts';

const OCM_REPOSITORY = 'quay.io/open-cluster-management';
const OCM_RELEASE = 'v1.3.1';
const MIN_TOKEN_LIFETIME_MS = 600_000;

const image = (name: string): z.ZodDefault<z.ZodString> =>
  z.string().regex(/^\S+$/, 'must be an image reference').default(`${OCM_REPOSITORY}/${name}:${OCM_RELEASE}`);

export const importConfigSchema = z.strictObject({
  manifests: z.enum(['generate', 'external']).optional(),
  hubUrl: z.url({ protocol: /^https$/, error: 'must be an https:// URL' }).optional(),
  hubCa: z
    .string()
    .includes('-----BEGIN CERTIFICATE-----', 'must be PEM certificates, not a path or base64')
    .optional(),
  hubProxyUrl: z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }).optional(),
  pullSecret: z.string().min(1).optional(),
  images: z
    .strictObject({
      operator: image('registration-operator'),
      registration: image('registration'),
      work: image('work'),
    })
    .prefault({}),
  tokenLifetime: durationSchema.refine((ms) => ms >= MIN_TOKEN_LIFETIME_MS, 'must be at least 10m').prefault('360d'),
  joinTimeout: durationSchema.prefault('10m'),
  postponeDelete: durationSchema.prefault('10m'),
});

export type ImportConfig = z.infer<typeof importConfigSchema>;
