import { hubInstallConfigSchema, type HubInstallConfig } from '../../activities/hub-install/config.ts';
import { createHubInstallActivities } from '../../activities/hub-install/index.ts';
import { FAMILY, OPT_OUT_ANNOTATION } from '../../activities/hub-install/names.ts';
import { ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { hubInstallTriggers } from '../../starters/watcher/triggers/hub-install.ts';
import { perCluster, type Family } from '../family.ts';

export const hubInstallFamily: Family<HubInstallConfig> = {
  ...perCluster(FAMILY, { detachAnnotation: OPT_OUT_ANNOTATION, resumeUndoesDetach: true }),
  section: 'hubInstall',
  configSchema: hubInstallConfigSchema,
  workflowType: 'installHub',
  requiredApis: [ManagedCluster, ManifestWork],
  rivalDeployments: ['hub-cluster-controller'],
  activities: createHubInstallActivities,
  triggers: hubInstallTriggers,
};
