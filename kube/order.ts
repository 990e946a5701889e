import type { TypeName } from './kinds.ts';

/** Any other kind, custom resources among them, comes after the workloads. */
const STAGES = [
  /^(Namespace|CustomResourceDefinition|PriorityClass|StorageClass)$/,
  /^(ServiceAccount|Role|ClusterRole|ConfigMap|Secret|PersistentVolume|PersistentVolumeClaim|NetworkPolicy|ResourceQuota|LimitRange)$/,
  /^(RoleBinding|ClusterRoleBinding|Service)$/,
  /^(Deployment|DaemonSet|StatefulSet|Job|CronJob|Pod)$/,
];
/** These intercept requests, so whatever they would stand in the way of goes first. */
const LAST_STAGE = /^(APIService|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?)$/;

function stageOf({ kind }: TypeName): number {
  const stage = STAGES.findIndex((kinds) => kinds.test(kind));
  return stage >= 0 ? stage : STAGES.length + Number(LAST_STAGE.test(kind));
}

/** Groups objects so that each needs only earlier groups. One group can be applied at once; delete in reverse. */
export function inDependencyOrder<T extends TypeName>(objects: T[]): T[][] {
  return Array.from({ length: STAGES.length + 2 }, (_, stage) =>
    objects.filter((object) => stageOf(object) === stage),
  ).filter((group) => group.length > 0);
}
