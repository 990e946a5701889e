import { providersConfigSchema, type ProvidersConfig } from '../../activities/providers/config.ts';
import { createProviderActivities } from '../../activities/providers/index.ts';
import { CORE_KEY, FAMILY } from '../../activities/providers/names.ts';
import { wantedProviders } from '../../activities/providers/platform.ts';
import { liftBar } from '../../activities/providers/record.ts';
import { DETACH_ANNOTATION, familyPauseAnnotation } from '../../activities/shared/requests.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { providerTriggers } from '../../starters/watcher/triggers/providers.ts';
import { verbFor, type Family } from '../family.ts';

export const providersFamily: Family<ProvidersConfig> = {
  name: FAMILY,
  section: 'providers',
  configSchema: providersConfigSchema,
  workflowType: 'rollOutProvider',
  clusterOf: () => undefined,
  requestTarget: (key) => ({
    pauseAnnotation: familyPauseAnnotation(FAMILY),
    detachAnnotation: DETACH_ANNOTATION,
    resumeUndoesDetach: true,
    approve: (dependencies, revision, by) => liftBar(dependencies, key, revision, by),
  }),
  // A provider has no object of its own. Installing one is, above all, installing CRDs.
  permission: (action, key) => ({ resource: CustomResourceDefinition, verb: verbFor(action, key) }),
  requiredApis: [],
  rivalDeployments: ['cluster-capi-operator', 'capi-operator-controller-manager'],
  activities: createProviderActivities,
  triggers: providerTriggers,
  // Core's workflow always runs, if only to say that there is nothing to install.
  fixedKeys: (config) => [...new Set([CORE_KEY, ...wantedProviders(config, config.platform ?? '')])],
};
