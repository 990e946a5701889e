import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../kube/client.ts';
import { edit } from '../../kube/edit.ts';
import { isRecord, timestamp } from '../../kube/objects.ts';
import type { Opened } from './gate.ts';
import type { Deployable, DeployableStatus, UnitStatus } from './kinds.ts';
import { FINALIZER, hostingKeyOf, HUB, namespaceOf, referenceOf } from './names.ts';

/** The merge patch that turns `before` into `after`, or undefined if they are the same. */
function patchBetween(before: unknown, after: unknown): unknown {
  if (!isRecord(before) || !isRecord(after))
    return isDeepStrictEqual(before ?? null, after ?? null) ? undefined : (after ?? null);
  const changes = [...new Set([...Object.keys(before), ...Object.keys(after)])]
    .map((key) => [key, patchBetween(before[key], after[key])])
    .filter(([, change]) => change !== undefined);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

function statusPatch(before: UnitStatus | undefined, after: UnitStatus): object | undefined {
  // The server drops a merge patch's nulls even inside lists, so a status that had them would never compare equal.
  const storable: unknown = JSON.parse(JSON.stringify(after, (_key, value: unknown) => value ?? undefined));
  const patch = patchBetween({ ...before, lastUpdateTime: undefined }, storable);
  return isRecord(patch) ? { ...patch, lastUpdateTime: timestamp() } : undefined;
}

/** Replaces a Deployable's status, if that changes it. */
export async function writeStatus(hub: KubeClient, deployable: Deployable, status: DeployableStatus): Promise<void> {
  const plan = (live: Deployable): { status: object } | undefined => {
    const patch = statusPatch(live.status, status);
    return patch && { status: patch };
  };
  await edit(hub, deployable, plan, { subresource: 'status' });
}

/** Sets the Deployable's entry in its host's status, or removes it. */
export async function writeHostStatus(hub: KubeClient, opened: Opened, entry: UnitStatus | undefined): Promise<void> {
  const { host, deployable, isAdmin, key } = opened;
  if (!host) return;
  const { name } = deployable.metadata;
  const updated = await edit(
    hub,
    host,
    ({ status }) => {
      const before = Object.entries(status?.statuses?.[HUB]?.packages ?? {}).find(([other]) => other === name)?.[1];
      const patch = entry ? statusPatch(before, entry) : before && null;
      return patch === undefined ? undefined : { status: { statuses: { [HUB]: { packages: { [name]: patch } } } } };
    },
    { subresource: 'status' },
  );

  const parentKey = updated && hostingKeyOf(updated);
  if (!parentKey || !/^[a-z0-9-]+:[a-z0-9][a-z0-9.-]*$/.test(parentKey)) return;
  if (parentKey === key || (!isAdmin && namespaceOf(parentKey) !== namespaceOf(key))) return;
  const parent = await hub.get(referenceOf(parentKey));
  // One that Fleetwright keeps in sync reports on the host itself.
  if (!parent || parent.metadata.finalizers?.includes(FINALIZER)) return;
  const reason = packageFailureIn(updated.status);
  await writeStatus(hub, parent, { phase: reason ? 'Failed' : 'Deployed', reason, resourceStatus: updated.status });
}

/** Why a Subscription with this status has failed, if one of its packages has. */
export function packageFailureIn(status: NonNullable<Opened['host']>['status']): string | undefined {
  const failure = Object.entries(status?.statuses?.[HUB]?.packages ?? {}).find(([, { phase }]) => phase === 'Failed');
  return failure && `${failure[0]}: ${failure[1].reason ?? 'failed'}`;
}
