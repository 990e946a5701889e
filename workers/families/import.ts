import { importConfigSchema, type ImportConfig } from '../../activities/import/config.ts';
import { createImportActivities } from '../../activities/import/index.ts';
import { FAMILY } from '../../activities/import/names.ts';
import { DETACH_ANNOTATION } from '../../activities/shared/requests.ts';
import { importTriggers } from '../../starters/watcher/triggers/import.ts';
import { perCluster, type Family } from '../family.ts';

export const importFamily: Family<ImportConfig> = {
  ...perCluster(FAMILY, { detachAnnotation: DETACH_ANNOTATION }),
  section: 'import',
  configSchema: importConfigSchema,
  workflowType: 'importCluster',
  activities: createImportActivities,
  triggers: importTriggers,
};
