import { z } from 'zod';
import { labelSelectorSchema } from '../../kube/selectors.ts';
import { durationSchema } from '../shared/durations.ts';
import { customHubSchema } from './custom-hub.ts';
import { RELEASE_CATALOG, SNAPSHOT_CATALOG } from './names.ts';

const text = (pattern: RegExp, hint: string): z.ZodString => z.string(hint).max(253).regex(pattern, hint);

const OBJECT_NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;

export const channelSchema = text(/^\w[\w.+-]*$/, 'must be a channel name, such as release-2.14');
export const sourceSchema = text(OBJECT_NAME, 'must be the name of a CatalogSource');
export const csvSchema = text(/^\w[\w.+-]*$/, 'must be a CSV name, such as advanced-cluster-management.v2.14.0');

const snapshotSchema = z.strictObject({
  tag: text(/^\w[\w.-]{0,127}$/, 'must be an image tag, as text'),
  engineChannel: text(/^\w[\w.+-]*$/, 'must be a multicluster engine channel, such as stable-2.9'),
  registry: text(/^[\w.:-]+(\/[\w.-]+)*$/, 'must be a registry and path, such as quay.io/stolostron').default(
    'quay.io/stolostron',
  ),
});

export const hubInstallConfigSchema = z
  .strictObject({
    clusterSelector: labelSelectorSchema,
    channel: channelSchema.optional(),
    startingCSV: csvSchema.optional(),
    source: sourceSchema.optional(),
    snapshot: snapshotSchema.optional(),
    pullSecret: text(OBJECT_NAME, 'must be the name of a Secret').optional(),
    multiClusterHub: customHubSchema.optional(),
    timeouts: z
      .strictObject({
        package: durationSchema.prefault('5m'),
        operator: durationSchema.prefault('15m'),
        hub: durationSchema.prefault('30m'),
      })
      .prefault({}),
  })
  .refine(({ channel, startingCSV }) => channel ?? !startingCSV, {
    path: ['channel'],
    error: 'is required with startingCSV',
  })
  .refine(({ channel, snapshot }) => channel ?? !snapshot, {
    path: ['channel'],
    error: "is required with snapshot, whose catalog this hub's package server does not have",
  })
  .refine(({ source, snapshot }) => !(source && snapshot), {
    path: ['source'],
    error: 'cannot be set with snapshot, which brings its own catalog',
  })
  .transform((config) => ({
    ...config,
    source: config.source ?? (config.snapshot ? SNAPSHOT_CATALOG : RELEASE_CATALOG),
  }));

export type HubInstallConfig = z.infer<typeof hubInstallConfigSchema>;
