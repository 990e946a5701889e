import { observabilityConfigSchema, type ObservabilityConfig } from '../../activities/observability/config.ts';
import { createObservabilityActivities } from '../../activities/observability/index.ts';
import { MultiClusterObservability } from '../../activities/observability/kinds.ts';
import { FAMILY, GLOBAL_KEY, GO_OPERATOR, HUB_KEY, OPT_OUT_ANNOTATION } from '../../activities/observability/names.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../../activities/shared/ocm.ts';
import { observabilityTriggers } from '../../starters/watcher/triggers/observability.ts';
import { perCluster, verbFor, type Family } from '../family.ts';

const FIXED_KEYS = [GLOBAL_KEY, HUB_KEY];

const clusters = perCluster(FAMILY, { detachAnnotation: OPT_OUT_ANNOTATION, resumeUndoesDetach: true });

export const observabilityFamily: Family<ObservabilityConfig> = {
  ...clusters,
  section: FAMILY,
  configSchema: observabilityConfigSchema,
  workflowType: 'placeObservability',
  requiredApis: [ManagedCluster, ManifestWork, ManagedClusterAddOn, MultiClusterObservability],
  rivalDeployments: [GO_OPERATOR],
  activities: createObservabilityActivities,
  triggers: observabilityTriggers,
  fixedKeys: () => FIXED_KEYS,

  clusterOf: (key) => (FIXED_KEYS.includes(key) ? undefined : key),
  requestTarget(key) {
    const { object, ...stored } = clusters.requestTarget(key);
    if (key === GLOBAL_KEY) return { pauseAnnotation: stored.pauseAnnotation };
    return key === HUB_KEY ? stored : { ...stored, object };
  },
  permission: (action, key, ownNamespace) =>
    key !== undefined && FIXED_KEYS.includes(key)
      ? { resource: MultiClusterObservability, verb: verbFor(action, key) }
      : clusters.permission(action, key, ownNamespace),
};
