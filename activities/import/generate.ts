import { apply } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { CustomResourceDefinition, type Secret } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { CLEANUP_PRIORITY_ANNOTATION, type ManagedCluster, type ManifestWork } from '../shared/ocm.ts';
import { identifierOf, putWork } from '../shared/works.ts';
import { belongingTo, ensureBootstrapAccess } from './bootstrap-access.ts';
import type { ImportContext } from './context.ts';
import { hubAddressFor } from './hub-address.ts';
import { ensureHubNamespace } from './hub-namespace.ts';
import { renderImportData } from './import-secret.ts';
import { KLUSTERLET_CRD } from './klusterlet-crd.ts';
import { renderKlusterlet } from './klusterlet-manifests.ts';
import { klusterletOptionsOf } from './klusterlet-options.ts';
import {
  crdWorkOf,
  DISABLE_IMPORT_ANNOTATION,
  findNamed,
  IMPORT_SECRET_LABEL,
  importSecretOf,
  KLUSTERLET_WORKS_LABEL,
  klusterletWorkOf,
} from './names.ts';

/** The import Secret and the klusterlet works, whoever made them. */
export interface Delivery {
  importSecret?: Secret;
  works: ManifestWork[];
}

/** Objects with the label were made by an import controller and are adopted. Any other is someone else's. */
function requireLabel(label: string): (live: KubeObject) => void {
  return (live) => {
    if (live.metadata.labels?.[label] !== undefined) return;
    throw new Problem('Name already taken', `${describeObject(live)} exists and was not made by an import`, {
      blockedBy: describeObject(live),
      nextAction: 'Rename or delete that object.',
    });
  };
}

function renderWorks(cluster: ManagedCluster, objects: KubeObject[]): ManifestWork[] {
  const { name } = cluster.metadata;
  const crdWork = crdWorkOf(name);
  crdWork.metadata.annotations = { [CLEANUP_PRIORITY_ANNOTATION]: '100' };
  crdWork.spec = {
    workload: { manifests: [KLUSTERLET_CRD] },
    manifestConfigs: [
      {
        resourceIdentifier: identifierOf(CustomResourceDefinition, KLUSTERLET_CRD),
        updateStrategy: { type: 'CreateOnly' },
      },
    ],
  };
  const agentWork = klusterletWorkOf(name);
  // Orphaned, so that only losing the CRD removes the agent: the operator then cleans up in its own order.
  agentWork.spec = { workload: { manifests: objects }, deleteOption: { propagationPolicy: 'Orphan' } };
  return [crdWork, agentWork].map((work) => belongingTo(cluster, work, { [KLUSTERLET_WORKS_LABEL]: 'true' }));
}

/** With import disabled, another hub may own the agent: the work keeps its content, and the agent only reads it. */
async function frozen(hub: KubeClient, work: ManifestWork, live: ManifestWork | undefined): Promise<ManifestWork> {
  const workload = (live ?? work).spec?.workload;
  const manifestConfigs = await Promise.all(
    (workload?.manifests ?? []).map(async (manifest) => ({
      resourceIdentifier: identifierOf(await hub.resourceOf(manifest), manifest),
      updateStrategy: { type: 'ReadOnly' as const },
    })),
  );
  return { ...work, spec: { ...work.spec, workload, manifestConfigs } };
}

/** Makes or repairs everything on the hub that a cluster needs in order to join. */
export async function generateDelivery(
  context: ImportContext,
  cluster: ManagedCluster,
  existing: { secrets: Secret[]; works: ManifestWork[]; ownHubUrl?: string; makesWorks: boolean },
): Promise<Delivery> {
  const { hub, config } = context;
  const { name, annotations = {} } = cluster.metadata;
  const options = klusterletOptionsOf(cluster);
  const fleetInputs = Promise.all([context.hubIdentity(), context.pullCredentials()]);
  // The namespace is made even if those are missing, since users put credentials into it.
  await Promise.all([ensureHubNamespace(hub, cluster), fleetInputs.catch(() => undefined)]);
  const [identity, pullCredentials] = await fleetInputs;
  const { entryName, ...address } = await hubAddressFor(context, identity, cluster, existing.ownHubUrl);
  const { token, life } = await ensureBootstrapAccess(context, cluster, existing);
  const bootstrapKubeconfig = renderKubeconfig({ ...address, token }, entryName);
  const objects = renderKlusterlet({ ...options, images: config.images, bootstrapKubeconfig, pullCredentials });

  const secret = belongingTo(cluster, importSecretOf(name), { [IMPORT_SECRET_LABEL]: '' });
  secret.data = renderImportData({ crds: [KLUSTERLET_CRD], objects }, life);
  const { object: importSecret } = await apply(hub, secret, {
    live: findNamed(existing.secrets, secret) ?? null,
    guard: requireLabel(IMPORT_SECRET_LABEL),
  });

  if (!existing.makesWorks) return { importSecret, works: [] };
  const works = await Promise.all(
    renderWorks(cluster, objects).map(async (work) => {
      const live = findNamed(existing.works, work);
      const wanted = DISABLE_IMPORT_ANNOTATION in annotations ? await frozen(hub, work, live) : work;
      return (await putWork(hub, wanted, { live: live ?? null, guard: requireLabel(KLUSTERLET_WORKS_LABEL) })).object;
    }),
  );
  return { importSecret, works };
}
