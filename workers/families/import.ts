import { importConfigSchema, type ImportConfig } from '../../activities/import/config.ts';
import { createImportActivities } from '../../activities/import/index.ts';
import { FAMILY } from '../../activities/import/names.ts';
import { checkImportSettings } from '../../activities/import/settings-check.ts';
import { ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { DETACH_ANNOTATION } from '../../activities/shared/requests.ts';
import { importTriggers } from '../../starters/watcher/triggers/import.ts';
import { perCluster, type Family } from '../family.ts';

export const importFamily: Family<ImportConfig> = {
  ...perCluster(FAMILY, { detachAnnotation: DETACH_ANNOTATION }),
  section: 'import',
  configSchema: importConfigSchema,
  workflowType: 'importCluster',
  requiredApis: [ManagedCluster, ManifestWork],
  rivalDeployments: ['managedcluster-import-controller', 'managedcluster-import-controller-v2'],
  checkSettings: checkImportSettings,
  activities: createImportActivities,
  triggers: importTriggers,
};
