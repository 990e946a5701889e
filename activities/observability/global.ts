import PQueue from 'p-queue';
import type { KubeClient } from '../../kube/client.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ClusterRoleBinding, Role } from '../../kube/kinds.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { renewalTime } from '../../kube/rbac.ts';
import { openCluster } from '../shared/clusters.ts';
import { ManagedClusterAddOn, ManifestWork } from '../shared/ocm.ts';
import type { Pause } from '../shared/requests.ts';
import type { ObservabilityContext } from './context.ts';
import { defaultConfigOf, readDeploymentConfig } from './deployment-config.ts';
import { Findings, type Finding } from './findings.ts';
import { readFleetInputs, type FleetInputs } from './fleet-inputs.ts';
import { applyGlobalRoles, ensureDefinition, readGlobalObjects } from './global-objects.ts';
import { checkThanos } from './hub-info.ts';
import { coversWholeFleet, globalIntent } from './intent.ts';
import { ClusterManagementAddOn } from './kinds.ts';
import {
  ADDON_NAME,
  DEFAULT_CONFIG_RECORD,
  FAMILY,
  INPUTS_RECORD,
  LEGACY_ROLE,
  SETTINGS_BINDING_SUFFIX,
} from './names.ts';
import { deleteAll, OWNED_SELECTOR, PLACED_WITH_ANNOTATION, restoreEndsAt } from './ownership.ts';
import type { SwitchedOff } from './settings.ts';

export const LEGACY_ROLES = {
  labelSelector: OWNED_SELECTOR,
  fieldSelector: `metadata.name=${LEGACY_ROLE}`,
  metadataOnly: true,
};

export interface Publication {
  state: 'published';
  settings: string;
  /** False while some input has never been good, so that no cluster can be served. */
  isComplete: boolean;
  findings: Finding[];
  tokenExpiresAt?: number;
  tokenRenewsAt?: number;
  hasLegacyRoles: boolean;
}

export type GlobalVerdict =
  Publication | { state: 'paused'; pause: Pause } | { state: 'unwanted'; reason: SwitchedOff; hasLegacyRoles: boolean };

export type GlobalRemoval =
  { state: 'removed'; kept: string[] } | { state: 'restoring'; until: number } | { state: 'inUse'; by: string };

const listLegacyRoles = (hub: KubeClient): Promise<KubeObject[]> => hub.list(Role, LEGACY_ROLES);

/** Reads and checks the fleet-wide inputs, and stores them. A change to what is stored wakes the clusters. */
export async function publishInputs(context: ObservabilityContext): Promise<GlobalVerdict> {
  const { hub, store } = context;
  const intent = await globalIntent(context);
  if (intent.state === 'paused') return intent;
  const hasLegacyRoles = (await listLegacyRoles(hub)).length > 0;
  if (intent.state === 'unwanted') return { ...intent, hasLegacyRoles };

  const findings = new Findings();
  const inputs = await readFleetInputs(
    context,
    intent.settings,
    await store.read<FleetInputs>(INPUTS_RECORD),
    findings,
  );
  const definition = await hub.get(ClusterManagementAddOn.named(ADDON_NAME));
  await findings.attempt(async () => ensureDefinition(hub, definition, await applyGlobalRoles(hub)));
  const reference = defaultConfigOf(definition);
  const defaultConfig = reference ? await findings.attempt(() => readDeploymentConfig(hub, reference)) : {};
  if (defaultConfig) await store.update(DEFAULT_CONFIG_RECORD, () => defaultConfig);
  if (inputs) await store.update(INPUTS_RECORD, () => inputs);
  await findings.attempt(() => checkThanos(hub, intent.settings));

  const token = inputs?.alertmanagerAccess;
  const renewsAt = token && renewalTime(token);
  return {
    state: 'published',
    settings: describeObject(intent.settings),
    isComplete: inputs !== undefined,
    findings: findings.all,
    tokenExpiresAt: token?.expiresAt,
    // A renewal that has failed is among the findings, and is retried with backoff.
    tokenRenewsAt:
      renewsAt !== undefined && (renewsAt > Date.now() || findings.all.length === 0) ? renewsAt : undefined,
    hasLegacyRoles,
  };
}

/** Deletes the Roles that early releases of the Go operator left in cluster namespaces. */
export async function sweepLegacyRoles(context: ObservabilityContext): Promise<void> {
  const { hub } = context;
  if ((await globalIntent(context)).state === 'paused') return;
  const sweeps = (await listLegacyRoles(hub)).map((role) => async () => {
    const { state } = await openCluster(context, FAMILY, role.metadata.namespace ?? '');
    if (state === 'open' || (state === 'gone' && coversWholeFleet(context))) await deleteAll(hub, [role]);
  });
  await new PQueue({ concurrency: 16 }).addAll(sweeps);
}

export const isSettingsBinding = ({ metadata }: KubeObject): boolean => metadata.name.endsWith(SETTINGS_BINDING_SUFFIX);

/** OCM makes the ClusterManagementAddOn the owner of every add-on of its name, so deleting it would delete them. */
export function dependsOnDefinition(addOn: KubeObject): boolean {
  return (
    !isDeleting(addOn) &&
    (addOn.metadata.ownerReferences ?? []).some(({ kind }) => kind === ClusterManagementAddOn.kind)
  );
}

/** Agents need the roles until they have cleaned up, so these go only once no agent is left, in scope or not. */
export async function removeGlobalObjects(context: ObservabilityContext): Promise<GlobalRemoval | null> {
  const { hub, store, config } = context;
  const intent = await globalIntent(context);
  if (intent.state !== 'unwanted') return null;
  const allOwned = { labelSelector: OWNED_SELECTOR, metadataOnly: true };
  // The hub's agent has a binding, but no work.
  const user =
    (await hub.list(ManifestWork, allOwned))[0] ??
    (await hub.list(ClusterRoleBinding, allOwned)).find(isSettingsBinding);
  if (user) return { state: 'inUse', by: describeObject(user) };

  const { definition, settingsRole, reportingRole } = await readGlobalObjects(hub);
  const until = intent.reason === 'noSettings' && restoreEndsAt([definition], settingsRole, config.restoreGrace);
  if (until) return { state: 'restoring', until };
  const addOns = await hub.list(ManagedClusterAddOn, {
    fieldSelector: `metadata.name=${ADDON_NAME}`,
    metadataOnly: true,
  });
  const kept = addOns.some(dependsOnDefinition) ? definition : undefined;
  // With the annotation but without its role, it would look restored.
  if (kept) await editMetadata(hub, kept, { annotations: { [PLACED_WITH_ANNOTATION]: null } });
  else await deleteAll(hub, [definition]);
  await deleteAll(hub, [settingsRole, reportingRole]);
  await Promise.all([store.delete(INPUTS_RECORD), store.delete(DEFAULT_CONFIG_RECORD)]);
  return { state: 'removed', kept: kept ? [describeObject(kept)] : [] };
}
