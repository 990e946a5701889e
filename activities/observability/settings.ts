import { z } from 'zod';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { validate } from '../../kube/validation.ts';
import type { Pause } from '../shared/requests.ts';
import type { ObservabilityConfig } from './config.ts';
import type { MultiClusterObservability } from './kinds.ts';

const PAUSE_ANNOTATION = 'mco-pause';

/** Why no cluster should have the add-on. */
export type SwitchedOff = 'noSettings' | 'metricsDisabled';

export interface AgentSettings {
  /** The spec of each cluster's ObservabilityAddon. */
  collector: object;
  pullPolicy: string;
  pullSecretName: string;
}

export function isSwitchedOn(object: KubeObject | undefined, annotation: string): boolean {
  return object?.metadata.annotations?.[annotation]?.toLowerCase() === 'true';
}

/** There should be one. The oldest counts, so that a stray second one changes nothing. */
export function chooseSettings(candidates: MultiClusterObservability[]): MultiClusterObservability | undefined {
  const rank = (candidate: KubeObject): string =>
    `${isDeleting(candidate)} ${candidate.metadata.creationTimestamp ?? ''} ${candidate.metadata.name}`;
  return candidates.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
}

export const hasOperatorPause = (settings: KubeObject | undefined): boolean => isSwitchedOn(settings, PAUSE_ANNOTATION);

export function settingsPauseOf(settings: KubeObject | undefined, config: ObservabilityConfig): Pause | undefined {
  if (!settings || !config.obeyMcoPause || !hasOperatorPause(settings)) return undefined;
  return {
    reason: `${describeObject(settings)} has annotation ${PAUSE_ANNOTATION}`,
    howToResume: `kubectl annotate multiclusterobservability ${settings.metadata.name} ${PAUSE_ANNOTATION}-`,
  };
}

export function switchedOffBy(settings: MultiClusterObservability): SwitchedOff | undefined {
  if (isDeleting(settings)) return 'noSettings';
  return settings.spec?.observabilityAddonSpec?.enableMetrics === false ? 'metricsDisabled' : undefined;
}

const quantity = z
  .union([z.number().nonnegative(), z.string().regex(/^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/)], {
    error: 'must be a quantity such as 100m or 1Gi',
  })
  .transform((value) => (Number.parseFloat(String(value)) === 0 ? undefined : String(value)))
  .optional();
const amounts = z.object({ cpu: quantity, memory: quantity }).prefault({});

const specSchema = z.object({
  imagePullPolicy: z.enum(['Always', 'Never', 'IfNotPresent', '']).optional(),
  imagePullSecret: z.string().optional(),
  observabilityAddonSpec: z
    .object({
      interval: z.int().min(15).max(3600).default(300),
      resources: z.object({ requests: amounts, limits: amounts }).prefault({}),
    })
    .prefault({}),
});

export function agentSettingsOf(settings: MultiClusterObservability): AgentSettings {
  const { imagePullPolicy, imagePullSecret, observabilityAddonSpec } = validate(specSchema, settings.spec ?? {}, {
    reason: 'Invalid settings',
    source: `spec of ${describeObject(settings)}`,
    blockedBy: describeObject(settings),
    nextAction: 'Correct the fields that the message names.',
  });
  const { requests, limits } = observabilityAddonSpec.resources;
  return {
    collector: {
      enableMetrics: true,
      interval: observabilityAddonSpec.interval,
      resources: {
        requests: { cpu: requests.cpu ?? '10m', memory: requests.memory ?? '100Mi' },
        ...((limits.cpu ?? limits.memory) !== undefined && { limits }),
      },
    },
    pullPolicy: imagePullPolicy || 'IfNotPresent',
    pullSecretName: imagePullSecret || 'multiclusterhub-operator-pull-secret',
  };
}
