import type { KubeClient } from '../../kube/client.ts';
import { editMetadata, retryOnConflict } from '../../kube/edit.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { some } from '../../kube/text.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedClusterAddOn, ManifestWork, WORK_FINALIZER } from '../shared/ocm.ts';
import { blockerOf, type Blocker } from './blockers.ts';
import { noteLeftBehind } from './detach-request.ts';
import { isKlusterletWork } from './graceful-removal.ts';
import {
  agentBindingsOf,
  bootstrapAccountOf,
  bootstrapBindingOf,
  bootstrapRoleOf,
  IMPORT_SECRET_LABEL,
  importSecretOf,
} from './names.ts';

const MAX_NAMED_OBJECTS = 10;

/** These clean up on a hosting cluster, which is still there. */
const isHostingFinalizer = (finalizer: string): boolean =>
  /\/hosting-(manifests-cleanup|addon-pre-delete)$/.test(finalizer);
const isOcmFinalizer = (finalizer: string): boolean => /^([^/]+\.)?open-cluster-management\.io\//.test(finalizer);

function whatRemainsOf(work: ManifestWork): string[] {
  if (!work.metadata.finalizers?.includes(WORK_FINALIZER)) return []; // No agent ever applied it.
  if (isKlusterletWork(work)) return ['The klusterlet (remove it with: kubectl delete klusterlet klusterlet)'];
  const objects = (work.spec?.workload?.manifests ?? []).map(describeObject);
  return [`${some(objects, MAX_NAMED_OBJECTS)} (from ${describeObject(work)})`];
}

/** Finalizers go first, so that the object just vanishes: an agent that saw it being deleted would remove its objects. */
function removeAtOnce(hub: KubeClient, object: KubeObject, removeFinalizers: string[]): Promise<void> {
  return retryOnConflict(async (attempt) => {
    const released = await editMetadata(
      hub,
      attempt === 1 ? object : { ...object, metadata: { ...object.metadata, resourceVersion: undefined } },
      { removeFinalizers },
    );
    if (released && !isDeleting(released)) await hub.delete(released, { unchanged: true });
  });
}

/** Takes away the bootstrap token and the joined agent's permissions. Its certificate stays valid, but opens nothing. */
export async function revokeAccess(hub: KubeClient, cluster: string): Promise<void> {
  const references = [bootstrapAccountOf, bootstrapBindingOf, bootstrapRoleOf, importSecretOf].map((of) => of(cluster));
  await Promise.all(
    [...references, ...agentBindingsOf(cluster)].map(async (reference) => {
      const live = await hub.get(reference);
      const isForeignSecret = live?.kind === 'Secret' && live.metadata.labels?.[IMPORT_SECRET_LABEL] === undefined;
      if (live && !isForeignSecret) await removeAtOnce(hub, live, [WORK_FINALIZER]);
    }),
  );
}

/**
 * Removes every add-on and work without waiting for the agent. OCM's finalizers go, since only that agent could
 * release them. Anyone else's go only if a person asked for force, and are then listed with what was left behind.
 */
export async function abandonWorkloads(
  { hub, store }: Dependencies,
  { name: namespace, uid }: { name: string; uid: string },
  isRequested: boolean,
): Promise<Blocker | undefined> {
  const list = async (): Promise<[KubeObject[], ManifestWork[]]> =>
    Promise.all([
      hub.list(ManagedClusterAddOn, { namespace, metadataOnly: true }),
      hub.list(ManifestWork, { namespace }),
    ]);
  const [addOns, works] = await list();
  const removals = [...addOns, ...works].map((object) => ({
    object,
    finalizers: (object.metadata.finalizers ?? []).filter(
      (name) => !isHostingFinalizer(name) && (isRequested || isOcmFinalizer(name)),
    ),
  }));
  const skipped = removals.flatMap(({ object, finalizers }) =>
    finalizers
      .filter((name) => name !== WORK_FINALIZER)
      .map((name) => `Whatever finalizer ${name} of ${describeObject(object)} would have cleaned up`),
  );
  await noteLeftBehind(store, uid, [...works.flatMap(whatRemainsOf), ...skipped]);
  await Promise.all(removals.map(({ object, finalizers }) => removeAtOnce(hub, object, finalizers)));
  return removals.length > 0 ? blockerOf('finalizers', (await list()).flat().filter(isDeleting)) : undefined;
}
