import {
  deployablesConfigSchema,
  SETTINGS_KEY,
  settingsOf,
  type DeployablesConfig,
} from '../../activities/deployables/config.ts';
import { approve } from '../../activities/deployables/decisions.ts';
import { createDeployableActivities } from '../../activities/deployables/index.ts';
import { Deployable, DEPLOYABLE_CRD } from '../../activities/deployables/kinds.ts';
import { FAMILY, keyOf, referenceOf } from '../../activities/deployables/names.ts';
import { DETACH_ANNOTATION, PAUSED_ANNOTATION } from '../../activities/shared/requests.ts';
import { installCrd } from '../../kube/crd.ts';
import { deployableTriggers } from '../../starters/watcher/triggers/deployables.ts';
import { verbFor, type Family } from '../family.ts';

export const deployablesFamily: Family<DeployablesConfig> = {
  name: FAMILY,
  section: 'deployables',
  configSchema: deployablesConfigSchema,
  workflowType: 'deliverDeployable',
  clusterOf: () => undefined,
  fleetWideKeys: async ({ hub }) => (await hub.list(Deployable, { metadataOnly: true })).map(keyOf),
  requestTarget: (key) => ({
    object: referenceOf(key),
    pauseAnnotation: PAUSED_ANNOTATION,
    detachAnnotation: DETACH_ANNOTATION,
    resumeUndoesDetach: true,
    async approve({ store }, revision, by) {
      await approve(store, key, revision, by);
    },
  }),
  permission: (action, key) => ({
    resource: Deployable,
    verb: verbFor(action, key),
    ...(key !== undefined && referenceOf(key).metadata),
  }),
  async prepare(dependencies, config) {
    await installCrd(dependencies.hub, DEPLOYABLE_CRD);
    await dependencies.store.update(SETTINGS_KEY, () => settingsOf(dependencies, config));
  },
  requiredApis: [],
  rivalDeployments: ['multicluster-operators-application', 'multicluster-operators-deployable'],
  activities: createDeployableActivities,
  triggers: deployableTriggers,
};
