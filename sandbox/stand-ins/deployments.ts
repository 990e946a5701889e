import type { KubeClient } from '../../kube/client.ts';
import { mergeConditions, type Condition } from '../../kube/conditions.ts';
import { edit } from '../../kube/edit.ts';
import { Deployment } from '../../kube/kinds.ts';
import { isSubset } from '../../kube/objects.ts';
import { control } from './controller.ts';

interface DeploymentFields {
  spec: { replicas?: number; template: { spec: { containers: { image: string }[] } } };
  status?: { conditions?: Condition[] };
}

/** A stand-in for the Deployment controller and its pods. They are ready at once, unless an image has "broken" in it. */
export function standInForDeployments(cluster: KubeClient, signal: AbortSignal): void {
  control(cluster, Deployment, { signal }, async (deployment, isGone) => {
    if (isGone) return undefined;
    await edit(
      cluster,
      deployment,
      (current) => {
        const { spec, status } = current as unknown as DeploymentFields;
        const replicas = spec.replicas ?? 1;
        const isBroken = spec.template.spec.containers.some(({ image }) => image.includes('broken'));
        const [ready, unready] = isBroken ? [null, replicas || null] : [replicas || null, null];
        const counts = {
          observedGeneration: current.metadata.generation,
          replicas: replicas || null,
          updatedReplicas: replicas || null,
          readyReplicas: ready,
          availableReplicas: ready,
          unavailableReplicas: unready,
        };
        const conditions = mergeConditions(status?.conditions, [
          isBroken
            ? {
                type: 'Available',
                status: 'False',
                reason: 'MinimumReplicasUnavailable',
                message: 'The stand-in cannot pull a broken image',
              }
            : {
                type: 'Available',
                status: 'True',
                reason: 'MinimumReplicasAvailable',
                message: 'The stand-in pods are ready',
              },
        ]);
        return conditions || !isSubset(counts, status) ? { status: { ...counts, conditions } } : undefined;
      },
      { subresource: 'status' },
    );
    return undefined;
  });
}
