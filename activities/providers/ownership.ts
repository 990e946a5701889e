import type { KubeClient } from '../../kube/client.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { FAMILY, identityOf, OWNER_LABEL } from './names.ts';
import { typesOf } from './revision.ts';

const ADOPT_ANNOTATION = 'capi-operator.openshift.io/adopt-existing';
export const CONCURRENCY = 16;

export interface Claim {
  key: string;
  inventory: KubeObject[];
  adopt: boolean;
}

/** The metadata of every object of these kinds that carries the provider's label, by identity. */
export async function listOwned(hub: KubeClient, key: string, objects: KubeObject[]): Promise<Map<string, KubeObject>> {
  const options = { labelSelector: `${OWNER_LABEL}=${key}`, metadataOnly: true };
  const lists = await Promise.all(typesOf(objects).map((type) => hub.list(type, options)));
  return new Map(lists.flat().map((object) => [identityOf(object), object]));
}

/** An object that has lost its label is still known by its UID. */
export function isOurs({ key, inventory }: Claim, { metadata: { labels, uid } }: KubeObject): boolean {
  const owner = labels?.[OWNER_LABEL];
  return owner ? owner === key : inventory.some(({ metadata }) => metadata.uid === uid);
}

export const mayAdopt = ({ adopt }: Pick<Claim, 'adopt'>, manifest: KubeObject): boolean =>
  adopt || manifest.metadata.annotations?.[ADOPT_ANNOTATION] === 'always';

/** Why `manifest` may not be applied over `live`, if it may not. */
export function collisionOf(claim: Claim, manifest: KubeObject, live: KubeObject): Problem | undefined {
  if (isOurs(claim, live)) return undefined;
  const blockedBy = describeObject(live);
  const owner = live.metadata.labels?.[OWNER_LABEL];
  if (owner) {
    return new Problem('Object belongs to another provider', `${blockedBy} belongs to ${FAMILY}:${owner}`, {
      blockedBy,
      nextAction: `Keep it in one release only. If it has left the other, remove its label ${OWNER_LABEL} and adopt it.`,
    });
  }
  if (mayAdopt(claim, manifest)) return undefined;
  return new Problem('Object exists', `${blockedBy} was not made by Fleetwright`, {
    blockedBy,
    nextAction: 'To take such objects over, stop whatever manages them and set providers.adopt to true.',
  });
}
