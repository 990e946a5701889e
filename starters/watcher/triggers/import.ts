import { FAMILY_LABEL } from '../../../activities/import/bootstrap-access.ts';
import type { ImportConfig } from '../../../activities/import/config.ts';
import { ApiServerConfig, ClusterDeployment, KlusterletConfig } from '../../../activities/import/kinds.ts';
import {
  AUTO_IMPORT_SECRET,
  bootstrapAccountOf,
  CLEANUP_FINALIZER,
  CLUSTER_NAMESPACE_LABEL,
  FAMILY,
  importSecretOf,
  KLUSTERLET_WORKS_LABEL,
  ROOT_CA_CONFIG_MAP,
  STRATEGY_CONFIG_MAP,
} from '../../../activities/import/names.ts';
import { IMPORT_CONDITION } from '../../../activities/import/progress.ts';
import { isPending } from '../../../activities/import/signing-requests.ts';
import { isDetaching } from '../../../activities/shared/clusters.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import {
  AVAILABLE,
  CLUSTER_NAME_LABEL,
  JOINED,
  ManagedClusterAddOn,
  ManifestWork,
  type ManagedCluster,
} from '../../../activities/shared/ocm.ts';
import { Infrastructure } from '../../../activities/shared/openshift.ts';
import { applyFailureOf, missingObjectsOf } from '../../../activities/shared/works.ts';
import { conditionOf, isCurrentlyTrue } from '../../../kube/conditions.ts';
import {
  CertificateSigningRequest,
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Namespace,
  Secret,
  ServiceAccount,
} from '../../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../../kube/objects.ts';
import { EVERY_WORKFLOW, trigger, type Trigger } from '../trigger.ts';
import { clusterOfNamespace, clusterTrigger } from './clusters.ts';

const RELEVANT_ANNOTATION =
  /^(fleetwright\.io\/(paused(-import)?|detach|installed)$|(import\.|agent\.)?open-cluster-management(\.io)?\/)/;

function clusterInputs(cluster: ManagedCluster): unknown {
  const { labels, annotations = {}, finalizers = [] } = cluster.metadata;
  return [
    labels?.name,
    labels?.['local-cluster'],
    Object.entries(annotations).filter(([name]) => RELEVANT_ANNOTATION.test(name)),
    isDeleting(cluster),
    finalizers.filter((name) => isDeleting(cluster) || name.startsWith('managedcluster-import-controller.')),
    cluster.spec?.hubAcceptsClient,
    cluster.status?.version?.kubernetes,
    [JOINED, AVAILABLE, IMPORT_CONDITION].map((type) => conditionOf(cluster, type)?.status),
  ];
}

/** Inputs that every cluster shares. */
function fleetTriggers({ namespace }: Dependencies, { pullSecret }: ImportConfig): Trigger[] {
  const concerns = (): typeof EVERY_WORKFLOW => EVERY_WORKFLOW;
  let certificates: string[] = [];
  return [
    trigger({
      kind: ConfigMap,
      namespace,
      fieldSelector: `metadata.name=${STRATEGY_CONFIG_MAP}`,
      concerns,
      inputs: ({ data }) => data,
    }),
    trigger({
      kind: Infrastructure,
      concerns,
      inputs: ({ status }) => [status?.apiServerURL, status?.platformStatus?.type],
    }),
    trigger({ kind: KlusterletConfig, concerns, inputs: ({ spec }) => spec }),
    trigger({
      kind: ApiServerConfig,
      concerns,
      inputs: ({ spec }) => spec?.servingCerts,
      observe: ({ spec }) =>
        (certificates = spec?.servingCerts?.namedCertificates?.map((entry) => entry.servingCertificate.name) ?? []),
    }),
    trigger({
      kind: Secret,
      metadataOnly: true,
      concerns({ metadata }) {
        const isCertificate = metadata.namespace === 'openshift-config' && certificates.includes(metadata.name);
        return isCertificate || (metadata.namespace === namespace && metadata.name === pullSecret)
          ? EVERY_WORKFLOW
          : [];
      },
    }),
  ];
}

function credentialTriggers(): Trigger[] {
  const adminSecrets = new Map<string, string | undefined>();
  const counts = ({ metadata }: KubeObject): boolean => metadata.name === metadata.namespace;
  return [
    trigger({
      kind: ClusterDeployment,
      observe(deployment, isDeleted) {
        if (!counts(deployment)) return;
        if (isDeleted) adminSecrets.delete(deployment.metadata.name);
        else
          adminSecrets.set(deployment.metadata.name, deployment.spec?.clusterMetadata?.adminKubeconfigSecretRef?.name);
      },
      // A deleting one may have outlived its ManagedCluster, and still hold an older controller's finalizer.
      owns: (deployment) =>
        counts(deployment) && isDeleting(deployment) && deployment.metadata.finalizers?.join() === CLEANUP_FINALIZER
          ? [deployment.metadata.name]
          : [],
      concerns: (deployment) => (counts(deployment) ? clusterOfNamespace(deployment) : []),
      inputs: ({ spec, metadata }) => [
        metadata.deletionTimestamp,
        spec?.installed,
        spec?.clusterPoolRef,
        spec?.clusterMetadata?.adminKubeconfigSecretRef,
        Boolean(spec?.platform?.agentBareMetal),
      ],
    }),
    trigger({
      kind: Secret,
      metadataOnly: true,
      concerns({ metadata: { name, namespace: cluster = '' } }) {
        const names = [AUTO_IMPORT_SECRET, importSecretOf(cluster).metadata.name, adminSecrets.get(cluster)];
        return names.includes(name) || name.startsWith(`${bootstrapAccountOf(cluster).metadata.name}-token`)
          ? [cluster]
          : [];
      },
    }),
  ];
}

/** What an import puts on the hub, and what the agent answers. */
function deliveryTriggers(): Trigger[] {
  const labelSelector = `${FAMILY_LABEL}=${FAMILY}`;
  const clusterOfRole = ({ metadata }: KubeObject): string[] => metadata.name.split(':').slice(-1);
  return [
    trigger({
      kind: ConfigMap,
      fieldSelector: `metadata.name=${ROOT_CA_CONFIG_MAP}`,
      metadataOnly: true,
      concerns: clusterOfNamespace,
    }),
    trigger({
      kind: Namespace,
      labelSelector: CLUSTER_NAMESPACE_LABEL,
      metadataOnly: true,
      concerns: ({ metadata }) => [metadata.name],
      inputs: ({ metadata }) => metadata.labels?.[CLUSTER_NAME_LABEL],
    }),
    trigger({
      kind: ServiceAccount,
      labelSelector,
      metadataOnly: true,
      concerns: clusterOfNamespace,
      inputs: () => null,
    }),
    trigger({ kind: ClusterRole, labelSelector, metadataOnly: true, concerns: clusterOfRole }),
    trigger({ kind: ClusterRoleBinding, labelSelector, metadataOnly: true, concerns: clusterOfRole }),
    trigger({
      kind: ManifestWork,
      labelSelector: `${KLUSTERLET_WORKS_LABEL}=true`,
      listsMetadataOnly: true,
      concerns: clusterOfNamespace,
      inputs: (work) => [
        work.metadata.generation,
        isCurrentlyTrue(work, 'Available'),
        applyFailureOf(work),
        missingObjectsOf(work),
      ],
    }),
    trigger({
      kind: CertificateSigningRequest,
      labelSelector: CLUSTER_NAME_LABEL,
      concerns: (request) => (isPending(request) ? [request.metadata.labels?.[CLUSTER_NAME_LABEL] ?? ''] : []),
      inputs: isPending,
    }),
  ];
}

export function importTriggers(dependencies: Dependencies, config: ImportConfig): Trigger[] {
  const settled = new Set<string>();
  const whileDetaching = (object: KubeObject): string[] =>
    clusterOfNamespace(object).filter((name) => !settled.has(name));
  return [
    clusterTrigger(dependencies, {
      inputs: clusterInputs,
      observe: (cluster, isDeleted) =>
        isDeleted || isDetaching(cluster) ? settled.delete(cluster.metadata.name) : settled.add(cluster.metadata.name),
    }),
    trigger({ kind: ManifestWork, metadataOnly: true, concerns: whileDetaching }),
    trigger({ kind: ManagedClusterAddOn, metadataOnly: true, concerns: whileDetaching }),
    ...fleetTriggers(dependencies, config),
    ...credentialTriggers(),
    ...deliveryTriggers(),
  ];
}
