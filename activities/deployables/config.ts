import { z } from 'zod';
import { isDnsLabel } from '../../kube/objects.ts';
import type { LabelSelector } from '../../kube/selectors.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { durationSchema } from '../shared/durations.ts';

export const deployablesConfigSchema = z.strictObject({
  adminNamespaces: z.array(z.string().refine(isDnsLabel, 'must be a namespace name')).optional(),
  removalGrace: durationSchema.prefault('60s'),
});

export type DeployablesConfig = z.infer<typeof deployablesConfigSchema>;

export interface Settings {
  adminNamespaces: string[];
  removalGraceMs: number;
  clusterSelector: LabelSelector;
}

export type Context = Dependencies & Settings;

/** The record in which the running service publishes its settings, so that `plan` needs no config file. */
export const SETTINGS_KEY = 'settings/deployables';

export function settingsOf(
  { namespace, clusterSelector }: Pick<Dependencies, 'namespace' | 'clusterSelector'>,
  { adminNamespaces = [namespace], removalGrace }: DeployablesConfig,
): Settings {
  return { adminNamespaces, removalGraceMs: removalGrace, clusterSelector };
}

export function contextOf(dependencies: Dependencies, config: DeployablesConfig): Context {
  return { ...dependencies, ...settingsOf(dependencies, config) };
}
