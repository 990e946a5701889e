import type { MergePatch } from '../../kube/edit.ts';
import type { ManagedCluster } from '../shared/ocm.ts';

const DETACHING_TAINT = 'fleetwright.io/detaching';

/**
 * The patch that adds or removes the taint, if one is needed. Without it, Placements go on selecting a cluster that
 * is detaching but not yet deleted, and their controllers put back each add-on and work as it is removed.
 */
export function withDetachTaint({ spec }: ManagedCluster, isWanted: boolean): MergePatch | undefined {
  const taints = spec?.taints ?? [];
  const others = taints.filter(({ key }) => key !== DETACHING_TAINT);
  if (isWanted === others.length < taints.length) return undefined;
  // OCM's webhook fills in the time.
  return {
    spec: { taints: isWanted ? [...others, { key: DETACHING_TAINT, effect: 'NoSelect', timeAdded: null }] : others },
  };
}
