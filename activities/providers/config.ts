import { z } from 'zod';
import { isDnsLabel } from '../../kube/objects.ts';
import { durationSchema } from '../shared/durations.ts';
import { DEFAULT_NAMESPACE } from './names.ts';

/** With its type in front, a name must fit a label value. */
const MAX_NAME_LENGTH = 48;

/** OpenShift's platform types. Any other would install nothing, and is more likely a slip. */
const PLATFORMS = [
  ...['AWS', 'GCP', 'OpenStack', 'PowerVS', 'BareMetal', 'Azure', 'VSphere', 'IBMCloud', 'Nutanix', 'KubeVirt'],
  ...['AlibabaCloud', 'EquinixMetal', 'Libvirt', 'oVirt', 'External', 'None'],
];

export const namespaceSchema = z.string().refine(isDnsLabel, 'must be a namespace name');
export const providerNameSchema = z
  .string()
  .refine(isDnsLabel, 'must be a provider name, such as kubeadm')
  .max(MAX_NAME_LENGTH);
export const imagesSchema = z.record(z.string(), z.string().regex(/^\S+$/, 'must be an image reference'));

const namesSchema = z.array(providerNameSchema, 'must be a list, such as [kubeadm]').default([]);
const textSchema = z.string('must be text: put values such as true or 1.10 in quotes');

export const providersConfigSchema = z.strictObject({
  namespace: namespaceSchema.default(DEFAULT_NAMESPACE),
  platform: z
    .string()
    .refine(
      (platform) => PLATFORMS.some((known) => known.toLowerCase() === platform.toLowerCase()),
      `must be one of ${PLATFORMS.join(', ')}; name any other provider under infrastructure`,
    )
    .optional(),
  infrastructure: namesSchema,
  bootstrap: namesSchema,
  controlPlane: namesSchema,
  targetNamespace: namespaceSchema.optional(),
  images: imagesSchema.default({}),
  variables: z.record(z.string().regex(/^\w+$/, 'must be letters, digits and _'), textSchema).default({}),
  variablesSecret: z
    .string()
    .regex(/^[a-z0-9][-a-z0-9.]*$/, "must be the name of a Secret in Fleetwright's own namespace")
    .optional(),
  readyTimeout: durationSchema.refine((ms) => ms >= 1000, 'must be at least 1s').prefault('10m'),
  adopt: z.boolean().default(false),
  releaseVersion: textSchema.min(1).optional(),
});

export type ProvidersConfig = z.infer<typeof providersConfigSchema>;
