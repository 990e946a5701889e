import { Deployable } from '../activities/deployables/kinds.ts';
import { ManifestWork } from '../activities/shared/ocm.ts';
import type { KubeClient } from '../kube/client.ts';
import { retryOnConflict } from '../kube/edit.ts';
import { Secret } from '../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../kube/objects.ts';
import { OWN_NAMESPACE, type Arena } from './arena.ts';
import type { Observer } from './observer.ts';

/** Takes an object away without its finalizers running, and returns what a backup would hold of it. */
export function takeAway(hub: KubeClient, observer: Observer, reference: KubeObject): Promise<KubeObject | undefined> {
  return retryOnConflict(async () => {
    const live = await hub.get(reference);
    if (!live || isDeleting(live)) return undefined;
    observer.restored.add(live.metadata.uid);
    await hub.delete(await hub.patch(live, { metadata: { finalizers: null } }), { unchanged: true });
    const { status, metadata, ...fields } = live;
    const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
    return { ...fields, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
  });
}

/** While Fleetwright is down, its state, the Deployables and the works come back from a backup, with new UIDs. */
export async function restoreFromBackup(
  { hub: { client }, replicas, turns }: Arena,
  observer: Observer,
): Promise<void> {
  await replicas.killAll();
  await turns.add(async () => {
    const lists = [
      client.list(Secret, { namespace: OWN_NAMESPACE }),
      client.list(Deployable),
      client.list(ManifestWork),
    ];
    for (const object of (await Promise.all(lists)).flat()) {
      const backup = await takeAway(client, observer, object);
      if (backup) await client.create(backup);
    }
  });
  await replicas.restartAll();
}
