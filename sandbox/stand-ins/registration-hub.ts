import { agentBindingsOf } from '../../activities/import/names.ts';
import {
  AVAILABLE,
  CLEANUP_PRIORITY_ANNOTATION,
  CLUSTER_NAME_LABEL,
  HUB_ACCEPTED,
  ManagedCluster,
  ManagedClusterAddOn,
  ManifestWork,
  WORK_FINALIZER,
} from '../../activities/shared/ocm.ts';
import type { KubeClient } from '../../kube/client.ts';
import { conditionOf, isTrue, setConditions } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ignoring } from '../../kube/errors.ts';
import { ClusterRole, Lease, Namespace } from '../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../kube/objects.ts';
import { grant, groupSubject, READ_VERBS, rule } from '../../kube/rbac.ts';
import { control } from './controller.ts';

const RBAC_FINALIZER = 'cluster.open-cluster-management.io/api-resource-cleanup';
const CLEANUP_FINALIZER = 'cluster.open-cluster-management.io/resource-cleanup';
const ROLE_PREFIX = 'open-cluster-management:managedcluster';
const MISSED_LEASES = 5;
const RECHECK_MS = 300;

export const leaseOf = (cluster: string): Lease => Lease.named('managed-cluster-lease', cluster);
export const leaseMsOf = (cluster: ManagedCluster): number => (cluster.spec?.leaseDurationSeconds || 60) * 1000;

function agentRbac(name: string): KubeObject[] {
  const agents = groupSubject(`system:open-cluster-management:${name}`);
  const rules = {
    [name]: [
      rule(
        'cluster.open-cluster-management.io',
        ['managedclusters', 'managedclusters/status'],
        [...READ_VERBS, 'update', 'patch'],
        [name],
      ),
    ],
    registration: [rule('coordination.k8s.io', ['leases'], [...READ_VERBS, 'update'])],
    work: [
      rule(
        'work.open-cluster-management.io',
        ['manifestworks', 'manifestworks/status'],
        [...READ_VERBS, 'update', 'patch'],
      ),
    ],
  };
  const bindings = agentBindingsOf(name).map((binding) => {
    const role = binding.metadata.name.split(':').at(-1) ?? '';
    const finalizers = role === 'work' ? [WORK_FINALIZER] : undefined;
    return { ...binding, metadata: { ...binding.metadata, finalizers }, ...grant(`${ROLE_PREFIX}:${role}`, agents) };
  });
  return [
    ...Object.entries(rules).map(([role, granted]) => ({
      ...ClusterRole.named(`${ROLE_PREFIX}:${role}`),
      rules: granted,
    })),
    ...bindings,
  ];
}

async function accept(hub: KubeClient, cluster: ManagedCluster): Promise<void> {
  const { name } = cluster.metadata;
  const labels = { [CLUSTER_NAME_LABEL]: name };
  if (!(await ignoring([409], hub.create(Namespace.named(name, undefined, { labels })))))
    await editMetadata(hub, Namespace.named(name), { labels });
  const lease = { ...leaseOf(name), spec: { renewTime: new Date().toISOString().replace('Z', '000Z') } };
  await Promise.all([...agentRbac(name), lease].map((object) => ignoring([409], hub.create(object))));
  await setConditions(hub, cluster, {
    type: HUB_ACCEPTED,
    status: 'True',
    reason: 'HubClusterAdminAccepted',
    message: 'Accepted by the stand-in hub',
  });
}

/** The work binding outlasts the works, so that the agent can release them. Returns whether all is gone. */
async function revoke(hub: KubeClient, name: string): Promise<boolean> {
  const hasWorks = (await hub.list(ManifestWork, { namespace: name, metadataOnly: true })).length > 0;
  for (const reference of agentBindingsOf(name)) {
    const binding = await hub.get(reference);
    if (binding && !isDeleting(binding)) await hub.delete(binding);
    if (binding && !hasWorks) await editMetadata(hub, reference, { removeFinalizers: [WORK_FINALIZER] });
  }
  return !hasWorks;
}

/** Add-ons, then works by priority, with no regard for postpone-delete or a pause. Returns whether all is gone. */
async function cleanUp(hub: KubeClient, namespace: string): Promise<boolean> {
  for (const kind of [ManagedClusterAddOn, ManifestWork]) {
    const objects = await hub.list(kind, { namespace, metadataOnly: true });
    const priorityOf = ({ metadata }: KubeObject): number =>
      Number(metadata.annotations?.[CLEANUP_PRIORITY_ANNOTATION]) || 0;
    const lowest = Math.min(...objects.map(priorityOf));
    await Promise.all(
      objects
        .filter((object) => priorityOf(object) === lowest && !isDeleting(object))
        .map((object) => hub.delete(object)),
    );
    if (objects.length > 0) return false;
  }
  return true;
}

async function expireLease(hub: KubeClient, cluster: ManagedCluster): Promise<number> {
  const renewedAt = Date.parse((await hub.get(leaseOf(cluster.metadata.name)))?.spec?.renewTime ?? '');
  if (
    Date.now() - renewedAt > MISSED_LEASES * leaseMsOf(cluster) &&
    conditionOf(cluster, AVAILABLE)?.status !== 'Unknown'
  ) {
    await setConditions(hub, cluster, {
      type: AVAILABLE,
      status: 'Unknown',
      reason: 'ManagedClusterLeaseUpdateStopped',
      message: 'The lease has expired',
    });
  }
  return leaseMsOf(cluster);
}

export interface RegistrationHubOptions {
  /** OCM's ResourceCleanup feature gate. It is read on each pass. */
  resourceCleanup: boolean;
}

/** A stand-in for OCM's registration controller on the hub. */
export function standInForRegistrationHub(hub: KubeClient, options: RegistrationHubOptions, signal: AbortSignal): void {
  control(hub, ManagedCluster, { signal }, async (cluster, isGone) => {
    const { name, finalizers = [] } = cluster.metadata;
    if (isGone) return undefined;
    if (isDeleting(cluster)) {
      const isClean = !finalizers.includes(CLEANUP_FINALIZER) || (await cleanUp(hub, name));
      const isRevoked = await revoke(hub, name);
      await editMetadata(hub, cluster, {
        removeFinalizers: [...(isClean ? [CLEANUP_FINALIZER] : []), ...(isRevoked ? [RBAC_FINALIZER] : [])],
      });
      return isClean && isRevoked ? expireLease(hub, cluster) : Math.min(RECHECK_MS, await expireLease(hub, cluster));
    }

    const isAccepted = cluster.spec?.hubAcceptsClient === true;
    await editMetadata(hub, cluster, {
      addFinalizers: [...(options.resourceCleanup ? [CLEANUP_FINALIZER] : []), ...(isAccepted ? [RBAC_FINALIZER] : [])],
    });
    if (isAccepted && !isTrue(cluster, HUB_ACCEPTED)) await accept(hub, cluster);
    if (isAccepted) return expireLease(hub, cluster);
    if (isTrue(cluster, HUB_ACCEPTED)) {
      if (!(await revoke(hub, name))) return RECHECK_MS;
      await setConditions(hub, cluster, {
        type: HUB_ACCEPTED,
        status: 'False',
        reason: 'HubClusterAdminDenied',
        message: 'Denied',
      });
    }
    return undefined;
  });
}
