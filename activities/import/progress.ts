import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { conditionOf, setConditions } from '../../kube/conditions.ts';
import { recordEvent } from '../../kube/events.ts';
import type { ManagedCluster } from '../shared/ocm.ts';

export const IMPORT_CONDITION = 'ManagedClusterImportSucceeded';
export const INSTALLED_ANNOTATION = 'fleetwright.io/installed';
export const APPLIED_MESSAGE = 'Importing resources are applied, wait for resources be available';

type Reason = 'WaitForImporting' | 'Importing' | 'ImportFailed' | 'Imported' | 'Detaching' | 'ForceDetaching';

const installationSchema = z.object({
  /** A restored cluster keeps its annotations but gets a new UID, and has to be imported again. */
  clusterUid: z.string(),
  manifestsHash: z.string(),
  at: z.iso.datetime(),
  /** Made for an `immediate-import` that has not completed yet. */
  requested: z.boolean().optional(),
});

/** The record that the agent's manifests were applied to the cluster. */
export type Installation = z.infer<typeof installationSchema>;

export function installationOf({ metadata }: ManagedCluster): Installation | undefined {
  try {
    const installation = installationSchema.parse(JSON.parse(metadata.annotations?.[INSTALLED_ANNOTATION] ?? 'null'));
    return installation.clusterUid === metadata.uid ? installation : undefined;
  } catch {
    return undefined;
  }
}

export function hasImportReason(cluster: ManagedCluster, ...reasons: Reason[]): boolean {
  return reasons.some((reason) => conditionOf(cluster, IMPORT_CONDITION)?.reason === `ManagedCluster${reason}`);
}

/** Sets the import condition, with an Event when it first reaches an outcome that people look for. */
export async function setImportCondition(
  hub: KubeClient,
  cluster: ManagedCluster,
  reason: Reason,
  message: string,
): Promise<void> {
  const text = { reason: `ManagedCluster${reason}`, message };
  await setConditions(hub, cluster, {
    type: IMPORT_CONDITION,
    status: reason === 'Imported' ? 'True' : 'False',
    ...text,
  });
  if (reason !== 'WaitForImporting' && reason !== 'Importing' && !hasImportReason(cluster, reason)) {
    await recordEvent(hub, cluster, { ...text, type: reason === 'ImportFailed' ? 'Warning' : 'Normal' });
  }
}
