import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { KUBECONFIG_SECRET_TYPE } from '../../activities/import/credentials.ts';
import { ensureHubNamespace } from '../../activities/import/hub-namespace.ts';
import { readImportManifests, type ImportManifests } from '../../activities/import/import-secret.ts';
import {
  AUTO_IMPORT_SECRET,
  FAMILY,
  IMMEDIATE_IMPORT_ANNOTATION,
  importSecretOf,
} from '../../activities/import/names.ts';
import { IMPORT_CONDITION, INSTALLED_ANNOTATION } from '../../activities/import/progress.ts';
import { unusableName } from '../../activities/import/scope.ts';
import { isDetaching } from '../../activities/shared/clusters.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { pauseOf } from '../../activities/shared/requests.ts';
import type { KubeClient } from '../../kube/client.ts';
import { conditionOf, isTrue } from '../../kube/conditions.ts';
import { edit, metadataPatch, retryOnConflict } from '../../kube/edit.ts';
import { Secret } from '../../kube/kinds.ts';
import { endpointFromUntrusted, renderKubeconfig } from '../../kube/kubeconfig.ts';
import { toBase64 } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { labelsSchema } from '../../kube/selectors.ts';
import { NOT_FOUND } from './statuses.ts';

export const CONFLICT = 'Conflict';

export const clusterNameSchema = z.string().superRefine((name, context) => {
  const fault = unusableName(name);
  if (fault) context.addIssue(fault);
});

export const registrationSchema = z.strictObject({
  name: clusterNameSchema,
  labels: labelsSchema.optional(),
  /** With inline credentials. Without it the cluster waits for Hive's, or for its manifests to be applied by hand. */
  kubeconfig: z.string().optional(),
  /** Applies the agent again to a cluster that is already imported. */
  reimport: z.boolean().optional(),
});

export type Registration = z.infer<typeof registrationSchema>;
export type RegistrationResult = 'registered' | 'already imported';

async function storeCredential(hub: KubeClient, cluster: string, kubeconfig: string): Promise<void> {
  const secret = {
    ...Secret.named(AUTO_IMPORT_SECRET, cluster),
    type: KUBECONFIG_SECRET_TYPE,
    data: { kubeconfig: toBase64(kubeconfig) },
  };
  await retryOnConflict(async () => {
    const live = await hub.get(secret);
    if (!live) return hub.create(secret);
    // A Secret's type cannot change, and an Opaque one may hold a kubeconfig just as well.
    if (live.type === KUBECONFIG_SECRET_TYPE || live.type === 'Opaque')
      return hub.replace({ ...live, data: secret.data });
    await hub.delete(live);
    return hub.create(secret);
  });
}

/** Puts on the hub what starts an import. Safe to repeat, also after it was interrupted. */
export async function registerCluster(
  hub: KubeClient,
  { name, labels, kubeconfig, reimport }: Registration,
): Promise<RegistrationResult> {
  // Rendered anew, so that the other contexts of a shared kubeconfig never reach the hub.
  const credential =
    kubeconfig === undefined ? undefined : renderKubeconfig(endpointFromUntrusted(kubeconfig, 'the kubeconfig'));
  const reference = ManagedCluster.named(name, undefined, { labels });
  // Not accepted yet: OCM would then create the namespace first, and a detach could not prove that it may remove it.
  const cluster = await retryOnConflict(
    async () => (await hub.get(reference)) ?? hub.create({ ...reference, spec: { hubAcceptsClient: false } }),
  );
  if (isDetaching(cluster))
    throw new Problem(CONFLICT, `${name} is being detached`, { nextAction: 'Import it again once that has finished.' });

  const pause = pauseOf(cluster.metadata.annotations, FAMILY, name);
  if (pause) throw new Problem(CONFLICT, `${name} is paused`, { nextAction: pause.howToResume });

  const isDone = isTrue(cluster, IMPORT_CONDITION) && !reimport;
  if (!isDone) {
    await ensureHubNamespace(hub, cluster);
    if (credential) await storeCredential(hub, name, credential);
  }
  await edit(hub, cluster, (current) => {
    const metadata = metadataPatch(current, {
      labels,
      annotations: reimport ? { [IMMEDIATE_IMPORT_ANNOTATION]: '', [INSTALLED_ANNOTATION]: null } : {},
    });
    return isDone || current.spec?.hubAcceptsClient ? metadata : { ...metadata, spec: { hubAcceptsClient: true } };
  });
  return isDone ? 'already imported' : 'registered';
}

/** The manifests to apply by hand to a cluster that the hub cannot reach. They hold its bootstrap token. */
export async function manifestsOf(hub: KubeClient, name: string, timeoutMs: number): Promise<ImportManifests> {
  for (const deadline = Date.now() + timeoutMs; ;) {
    const [cluster, secret] = await Promise.all([hub.get(ManagedCluster.named(name)), hub.get(importSecretOf(name))]);
    if (!cluster) throw new Problem(NOT_FOUND, `ManagedCluster ${name} does not exist`);
    // One owned by an earlier cluster of this name is about to be collected, along with its token.
    if (
      secret &&
      (secret.metadata.ownerReferences ?? []).every(
        ({ kind, uid }) => kind !== cluster.kind || uid === cluster.metadata.uid,
      )
    ) {
      return readImportManifests(secret);
    }
    const condition = conditionOf(cluster, IMPORT_CONDITION);
    const failure = condition?.reason === 'ManagedClusterImportFailed' ? condition.message : undefined;
    if (failure !== undefined || Date.now() >= deadline) {
      throw new Problem(CONFLICT, `the manifests for ${name} are not ready${failure ? `: ${failure}` : ''}`, {
        nextAction: `Check that \`fleetwright run\` is running, and see \`fleetwright status ${name}\`.`,
      });
    }
    await sleep(100);
  }
}
