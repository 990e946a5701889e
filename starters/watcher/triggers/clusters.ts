import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { ManagedCluster } from '../../../activities/shared/ocm.ts';
import { REQUESTS_STATE_GROUP } from '../../../activities/shared/requests.ts';
import { STATE_GROUP_LABEL, stateKeyOf } from '../../../activities/shared/state-store.ts';
import { Secret } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { matchesSelector } from '../../../kube/selectors.ts';
import { trigger, type Trigger } from '../trigger.ts';

/** For objects that live in their cluster's namespace. */
export const clusterOfNamespace = ({ metadata }: KubeObject): string[] => [metadata.namespace ?? ''];

/** One workflow for each cluster within `clusterSelector` that `isWanted` accepts. */
export function clusterTrigger(
  { clusterSelector }: Dependencies,
  {
    isWanted = () => true,
    ...rest
  }: Pick<Trigger<ManagedCluster>, 'inputs' | 'observe'> & { isWanted?: (cluster: ManagedCluster) => boolean },
): Trigger {
  return trigger({
    kind: ManagedCluster,
    owns: (cluster) =>
      matchesSelector(clusterSelector, cluster.metadata.labels) && isWanted(cluster) ? [cluster.metadata.name] : [],
    ...rest,
  });
}

/** For workflows without an object of their own, whose pauses are in the state store. */
export function storedRequestsTrigger({ namespace }: Dependencies, family: string): Trigger {
  const prefix = `${REQUESTS_STATE_GROUP}/${family}:`;
  return trigger({
    kind: Secret,
    namespace,
    labelSelector: `${STATE_GROUP_LABEL}=${REQUESTS_STATE_GROUP}`,
    metadataOnly: true,
    concerns(secret) {
      const key = stateKeyOf(secret);
      return key?.startsWith(prefix) ? [key.slice(prefix.length)] : [];
    },
  });
}
