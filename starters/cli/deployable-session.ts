import {
  contextOf,
  deployablesConfigSchema,
  SETTINGS_KEY,
  type Context,
  type DeployablesConfig,
  type Settings,
} from '../../activities/deployables/config.ts';
import type { Deployable } from '../../activities/deployables/kinds.ts';
import { FAMILY, keyOf, referenceOf } from '../../activities/deployables/names.ts';
import type { ReadDeployable } from '../../activities/deployables/revision.ts';
import { INVALID_REQUEST } from '../../activities/shared/requests.ts';
import { StateStore } from '../../activities/shared/state-store.ts';
import type { KubeClient } from '../../kube/client.ts';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { loadConfig } from '../../workers/config.ts';
import { appliedOver } from '../operations/deployables.ts';
import type { Fleet } from '../operations/fleet.ts';
import { NOT_FOUND } from '../operations/statuses.ts';

/** The key in a Deployable's workflow id. */
export function keyOfTarget(target: string): string {
  const key = new RegExp(`^${FAMILY}:([a-z0-9-]+:[a-z0-9.-]+)$`).exec(target)?.[1];
  if (key) return key;
  throw new Problem(INVALID_REQUEST, `${JSON.stringify(target.slice(0, 300))} is not a Deployable's workflow id`, {
    nextAction: `Write ${FAMILY}:<namespace>:<name>, as \`fleetwright status\` lists it.`,
  });
}

export async function readTarget(hub: KubeClient, target: string): Promise<Deployable> {
  const reference = referenceOf(keyOfTarget(target));
  const live = await hub.get(reference);
  if (!live) throw new Problem(NOT_FOUND, `${describeObject(reference)} does not exist`);
  return live;
}

/** With the settings that the running service has published. */
export async function runningContext({ dependencies }: Fleet): Promise<Context> {
  const settings = await dependencies.store.read<Settings>(SETTINGS_KEY);
  if (settings) return { ...dependencies, ...settings };
  throw new Problem('Deployables not enabled', 'Fleetwright has not run with a deployables section on this hub', {
    nextAction: 'Add `deployables: {}` to its config.',
  });
}

export async function configuredContext(hub: KubeClient, path: string): Promise<Context> {
  const { namespace, clusterSelector, families } = await loadConfig(path);
  const section = families.find(({ family }) => family.name === FAMILY)?.config as DeployablesConfig | undefined;
  const dependencies = { hub, namespace, clusterSelector, store: new StateStore(hub, namespace) };
  return contextOf(dependencies, section ?? deployablesConfigSchema.parse({}));
}

/** The Deployables as they would be once applied, and a way to read the hub as if they were. */
export async function asIfApplied(
  hub: KubeClient,
  wanted: Deployable[],
): Promise<{ deployables: Deployable[]; read: ReadDeployable }> {
  const deployables = await Promise.all(wanted.map(async (one) => appliedOver(await hub.get(one), one)));
  const byKey = new Map(deployables.map((deployable) => [keyOf(deployable), deployable]));
  return { deployables, read: async (reference) => byKey.get(keyOf(reference)) ?? hub.get(reference) };
}
