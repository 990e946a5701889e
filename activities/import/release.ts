import { edit, editMetadata } from '../../kube/edit.ts';
import { recordEvent } from '../../kube/events.ts';
import { describeObject, isDeleting } from '../../kube/objects.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import { detachOf } from '../shared/requests.ts';
import { blockerOf, type Blocker } from './blockers.ts';
import { leftBehindKey } from './detach-request.ts';
import { revokeAccess } from './forced-removal.ts';
import { removeHubNamespace } from './hub-namespace.ts';
import { OWN_FINALIZERS } from './names.ts';

const MAX_REPORTED = 100;

export interface Remains {
  leftBehind: string[];
  /** Why the cluster's namespace on the hub was kept. */
  namespaceKept?: string;
}

const othersFinalizers = ({ metadata }: ManagedCluster): string[] =>
  (metadata.finalizers ?? []).filter((finalizer) => !OWN_FINALIZERS.includes(finalizer));

/** Stops OCM from granting the access again, then revokes it. */
export async function lockOut({ hub }: Dependencies, cluster: ManagedCluster): Promise<void> {
  await edit(hub, cluster, (current) =>
    current.spec?.hubAcceptsClient && !isDeleting(current) ? { spec: { hubAcceptsClient: false } } : undefined,
  );
  await revokeAccess(hub, cluster.metadata.name);
}

/** Deletes the ManagedCluster, and returns it as the blocker for as long as others' finalizers hold it. */
export async function deleteCluster(
  { hub }: Dependencies,
  cluster: ManagedCluster,
  ownsTeardown: boolean,
): Promise<Blocker | undefined> {
  if (!isDeleting(cluster)) await hub.delete(cluster, { unchanged: true });
  if (!ownsTeardown) return undefined;
  await revokeAccess(hub, cluster.metadata.name);
  const left = await hub.get(cluster);
  const finalizers = left ? othersFinalizers(left) : [];
  return left && finalizers.length > 0
    ? blockerOf('finalizers', [{ ...left, metadata: { ...left.metadata, finalizers } }])
    : undefined;
}

/** Where the hub's own controller finishes the detach, this is all that remains of ours. */
export async function takeLeftBehind({ store }: Dependencies, uid: string): Promise<string[]> {
  const noted = (await store.read<string[]>(leftBehindKey(uid))) ?? [];
  await store.delete(leftBehindKey(uid));
  return noted.slice(0, MAX_REPORTED);
}

/** The last step. `cluster` is undefined if the object was removed without waiting for us. */
export async function finishDetach(
  { hub, store }: Dependencies,
  { name, uid }: { name: string; uid: string },
  cluster?: ManagedCluster,
): Promise<Remains> {
  const held = cluster ? othersFinalizers(cluster) : [];
  const noted = (await store.read<string[]>(leftBehindKey(uid))) ?? [];
  if (cluster && held.length > 0) noted.unshift(`${describeObject(cluster)} on the hub, held by ${held.join(', ')}`);
  const leftBehind =
    noted.length > MAX_REPORTED ? [...noted.slice(0, MAX_REPORTED), `${noted.length - MAX_REPORTED} more`] : noted;
  const namespaceKept =
    held.length > 0 ? 'other controllers have not released the cluster' : await removeHubNamespace(hub, name, uid);

  const by = detachOf(cluster?.metadata.annotations)?.by;
  const message = [
    `Detached${by ? ` at the request of ${by}` : ''}.`,
    namespaceKept && `Namespace ${name} was kept: ${namespaceKept}.`,
    leftBehind.length > 0 && `Left behind: ${leftBehind.join('; ')}`,
  ];
  await recordEvent(hub, ManagedCluster.named(name, undefined, { uid }), {
    reason: 'ManagedClusterDetached',
    message: message.filter(Boolean).join(' '),
  });
  if (cluster) await editMetadata(hub, cluster, { removeFinalizers: OWN_FINALIZERS });
  await store.delete(leftBehindKey(uid));
  return { leftBehind, namespaceKept };
}
