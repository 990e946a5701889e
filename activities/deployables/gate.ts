import { describeObject, hashOf, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { detachOf, pauseOf, type Pause } from '../shared/requests.ts';
import type { Context } from './config.ts';
import { Subscription, type Deployable } from './kinds.ts';
import { FAMILY, isYes, namespaceOf, PAUSE_LABEL, referenceOf } from './names.ts';
import { hostOf } from './revision.ts';

/** `detach` lets go of the objects and leaves them in place. */
export type Intent = 'sync' | 'delete' | 'detach';

export interface Opened {
  key: string;
  /** Only a reference, if `isGone`. */
  deployable: Deployable;
  isGone: boolean;
  intent: Intent;
  isAdmin: boolean;
  host?: Subscription;
  pause?: Pause;
}

/** What one pass was prepared for. A later step that finds anything else stops, and the pass starts over. */
export interface Ticket {
  key: string;
  fingerprint: string;
}

export function fingerprintOf({ metadata }: KubeObject): string {
  const { uid, generation, labels, annotations, deletionTimestamp } = metadata;
  return hashOf([uid, generation, labels, annotations, deletionTimestamp]).slice(0, 12);
}

export const isAdminKey = ({ adminNamespaces }: Context, key: string): boolean =>
  adminNamespaces.includes(namespaceOf(key));

function labelPause(object: KubeObject | undefined): Pause | undefined {
  if (!object || !isYes(object.metadata.labels?.[PAUSE_LABEL])) return undefined;
  return {
    reason: `${describeObject(object)} has the label ${PAUSE_LABEL}`,
    howToResume: `Remove the label ${PAUSE_LABEL} from ${describeObject(object)}.`,
  };
}

/** Reads a Deployable and its host live. A host that cannot be read fails the step, as it may be paused. */
export async function openDeployable(context: Context, key: string): Promise<Opened> {
  const { hub } = context;
  const live = await hub.get(referenceOf(key));
  const deployable = live ?? referenceOf(key);
  const isAdmin = isAdminKey(context, key);
  const [hostNamespace, hostName] = hostOf(deployable)?.split('/') ?? [];
  const mayReachHost = hostName !== undefined && (isAdmin || hostNamespace === namespaceOf(key));
  const host = mayReachHost ? await hub.get(Subscription.named(hostName, hostNamespace)) : undefined;
  const { annotations } = deployable.metadata;
  return {
    key,
    deployable,
    isGone: !live,
    intent: detachOf(annotations) ? 'detach' : !live || isDeleting(live) ? 'delete' : 'sync',
    isAdmin,
    host,
    pause: pauseOf(annotations, FAMILY, key) ?? labelPause(deployable) ?? labelPause(host),
  };
}

/** Undefined if the Deployable has been changed or paused since the ticket was made. */
export async function reopen(context: Context, { key, fingerprint }: Ticket): Promise<Opened | undefined> {
  const opened = await openDeployable(context, key);
  return !opened.pause && fingerprintOf(opened.deployable) === fingerprint ? opened : undefined;
}
