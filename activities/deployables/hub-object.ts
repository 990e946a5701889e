import { APPLIED_HASH_ANNOTATION, apply, refuseIfDeleting, type Applied } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { describeChanges } from '../../kube/diff.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { hasStatus, ignoring, KubeError } from '../../kube/errors.ts';
import { describeObject, hashOf, isSubset, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import * as names from './names.ts';
import { namespaceFor, withoutOwnership, type Item } from './render.ts';
import { yieldSharedFields } from './shared-fields.ts';

export const OWNED_BY_OTHERS = 'Object owned by others';

export interface Synced extends Applied<KubeObject> {
  before?: KubeObject;
  /** It is somebody else's, and was merged into or used as it is. */
  isForeign?: boolean;
  createdNamespace?: boolean;
  yielded?: string[];
}

export function isMarkedBy(key: string, live: KubeObject): boolean {
  return live.metadata.annotations?.[names.MARKER_ANNOTATION] === names.markerOf(key, live, true);
}

/** Made by the Go synchroniser, for this very Deployable and host. */
function isInherited({ manifest }: Item, { metadata: { annotations = {} } }: KubeObject): boolean {
  const ours = manifest.metadata.annotations ?? {};
  const hostIn = (source = ''): string => source.slice(source.indexOf('-') + 1);
  return (
    annotations[names.MANAGED_CLUSTER] === undefined &&
    annotations[names.HOSTING_DEPLOYABLE] === ours[names.HOSTING_DEPLOYABLE] &&
    hostIn(annotations[names.SYNC_SOURCE]) === hostIn(ours[names.SYNC_SOURCE])
  );
}

async function replace(client: KubeClient, manifest: KubeObject, live: KubeObject, dryRun: boolean): Promise<Synced> {
  refuseIfDeleting(live);
  const hash = hashOf(manifest);
  const { uid, resourceVersion, finalizers, ownerReferences, labels, annotations } = live.metadata;
  // Controllers annotate objects. Taking that off again while the template is the same would start a fight.
  const isSame = annotations?.[APPLIED_HASH_ANNOTATION] === hash;
  const metadata = {
    finalizers,
    ownerReferences,
    ...manifest.metadata,
    uid,
    resourceVersion,
    labels: { ...(isSame && labels), ...manifest.metadata.labels },
    annotations: { ...(isSame && annotations), ...manifest.metadata.annotations, [APPLIED_HASH_ANNOTATION]: hash },
  };
  const replacement = { ...manifest, metadata };
  if (isSame && describeChanges(live, await client.replace(replacement, { dryRun: true })).length === 0)
    return { change: 'unchanged', object: live };
  return { change: 'configured', object: await client.replace(replacement, { dryRun }) };
}

async function mergeInto(client: KubeClient, manifest: KubeObject, live: KubeObject, dryRun: boolean): Promise<Synced> {
  const patch = withoutOwnership(manifest);
  const object = isSubset(patch, live) ? live : await client.patch(live, patch, { dryRun });
  return { change: describeChanges(live, object).length > 0 ? 'configured' : 'unchanged', object, isForeign: true };
}

async function create(client: KubeClient, key: string, manifest: KubeObject, dryRun: boolean): Promise<Synced> {
  const guard = (): never => {
    throw new KubeError(409, 'Write conflict', `${describeObject(manifest)} appeared while it was being created`);
  };
  try {
    return await apply(client, manifest, { live: null, guard, dryRun });
  } catch (error) {
    // A dry run cannot make the namespace or the CRD that would come first.
    if (dryRun && hasStatus(error, 404)) return { change: 'created', object: manifest };
    if (!hasStatus(error, 404) || error.details.kind !== 'namespaces') throw error;
  }
  const namespace = await ignoring([409], client.create(namespaceFor(manifest, key, true)));
  return { ...(await apply(client, manifest, { live: null, guard })), createdNamespace: namespace !== undefined };
}

/** Makes one object on the hub match its item, unless it is somebody else's. */
export function syncObject(client: KubeClient, key: string, item: Item, dryRun = false): Promise<Synced> {
  return retryOnConflict(async (): Promise<Synced> => {
    const live = await client.get(item.manifest);
    if (!live) return create(client, key, item.manifest, dryRun);

    const { manifest, yielded } = yieldSharedFields(item.manifest, live, item.replaces);
    const marker = live.metadata.annotations?.[names.MARKER_ANNOTATION];
    // Not even an administrator takes over another Deployable's object: the two would fight over it.
    const right =
      marker === undefined ? (isInherited(item, live) ? 'own' : item.overwrite) : marker === item.marker && 'own';
    if (right === 'merge') return { ...(await mergeInto(client, manifest, live, dryRun)), before: live, yielded };
    if (right === 'own') {
      const guard = (current: KubeObject): void => {
        if (current !== live) throw new KubeError(409, 'Write conflict', `${describeObject(live)} keeps changing`);
      };
      const applied = item.replaces
        ? await replace(client, manifest, live, dryRun)
        : await apply(client, manifest, { live, guard, dryRun });
      return { ...applied, before: live, yielded };
    }
    if (names.isNamespace(live)) return { change: 'unchanged', object: live, isForeign: true };
    throw new Problem(OWNED_BY_OTHERS, names.backOffMessage(live), {
      blockedBy: describeObject(live),
      nextAction: 'Delete or rename that object, or let an administrator overwrite it with reconcile-option.',
    });
  });
}
