import { apply, refuseIfDeleting } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { mergeConditions, type Condition } from '../../kube/conditions.ts';
import { edit, editMetadata } from '../../kube/edit.ts';
import { ClusterRoleBinding, RoleBinding } from '../../kube/kinds.ts';
import type { KubeObject, StringMap } from '../../kube/objects.ts';
import { grant, groupSubject } from '../../kube/rbac.ts';
import { ManagedClusterAddOn } from '../shared/ocm.ts';
import { conditionUpdates, INSTALLING } from './agent-status.ts';
import type { ObservabilityContext, Published } from './context.ts';
import { ownConfigOf, readDeploymentConfig, type DeploymentConfig } from './deployment-config.ts';
import { ADDON_META } from './global-objects.ts';
import { crdNameOf, ObservabilityAddon, type AddOn } from './kinds.ts';
import {
  ADDON_NAME,
  AGENT_RESOURCE_NAME,
  HUB_NAMESPACE,
  REPORTING_BINDING,
  REPORTING_ROLE,
  SETTINGS_BINDING_SUFFIX,
  SETTINGS_ROLE,
} from './names.ts';
import {
  deleteAll,
  isOwned,
  owned,
  OWNED_LABELS,
  PLACED_WITH_ANNOTATION,
  refuseUnlessOwned,
  refuseUnlessShared,
} from './ownership.ts';

/** The objects that make an agent known to the hub, and let it in. */
export interface Registration {
  settingsBinding?: KubeObject;
  reportingBinding?: KubeObject;
  addOn?: AddOn;
}

const settingsBindingOf = (namespace: string): KubeObject =>
  ClusterRoleBinding.named(namespace + SETTINGS_BINDING_SUFFIX);

export async function readRegistration(hub: KubeClient, namespace: string): Promise<Registration> {
  const [settingsBinding, reportingBinding, addOn] = await Promise.all([
    hub.get(settingsBindingOf(namespace)),
    hub.get(RoleBinding.named(REPORTING_BINDING, namespace)),
    hub.get<AddOn>(ManagedClusterAddOn.named(ADDON_NAME, namespace)),
  ]);
  return { settingsBinding, reportingBinding, addOn };
}

/** Returns the ManagedClusterAddOn, and the annotations that tie an object to this registration. */
export async function register(
  { hub, config }: ObservabilityContext,
  { cluster, namespace }: { cluster: string; namespace: string },
  live: Registration,
): Promise<{ addOn: AddOn; annotations: StringMap }> {
  const agents = groupSubject(`system:open-cluster-management:cluster:${cluster}:addon:${ADDON_NAME}`);
  const bind = (binding: KubeObject, role: string, existing?: KubeObject): ReturnType<typeof apply> =>
    apply(hub, owned({ ...binding, ...grant(role, agents) }), { live: existing ?? null, guard: refuseUnlessOwned });
  const companion = await bind(settingsBindingOf(namespace), SETTINGS_ROLE, live.settingsBinding);
  await bind(RoleBinding.named(REPORTING_BINDING, namespace), REPORTING_ROLE, live.reportingBinding);

  const annotations = { [PLACED_WITH_ANNOTATION]: companion.object.metadata.uid ?? '' };
  let { addOn } = live;
  if (addOn) refuseIfDeleting(addOn);
  // One that a user made stays theirs, and outlasts a removal.
  if (addOn && isOwned(addOn)) addOn = await editMetadata(hub, addOn, { labels: OWNED_LABELS, annotations });
  addOn ??= await hub.create<AddOn>(
    owned({
      ...ManagedClusterAddOn.named(ADDON_NAME, namespace, { annotations }),
      spec: { installNamespace: config.agentNamespace },
    }),
  );
  return { addOn, annotations };
}

/** Describes a new ManagedClusterAddOn, and passes on the agent's conditions. Other writers' conditions stay. */
export async function updateAddOnStatus(hub: KubeClient, addOn: AddOn, reported: Condition[]): Promise<void> {
  const plan = ({ status }: AddOn): { status: object } | undefined => {
    const existing = status?.conditions ?? [];
    const isNew = !status?.addOnMeta?.displayName;
    const updates = isNew && reported.length === 0 ? [INSTALLING] : conditionUpdates(existing, reported);
    const conditions = mergeConditions(existing, updates);
    if (!isNew) return conditions && { status: { conditions } };
    const addOnConfiguration = { crdName: crdNameOf(ObservabilityAddon), crName: AGENT_RESOURCE_NAME };
    return { status: { conditions, addOnMeta: ADDON_META, addOnConfiguration } };
  };
  await edit(hub, addOn, plan, { subresource: 'status' });
}

/** The add-on's own config or else the default, never a mix. Undefined while the default has never been readable. */
export async function deploymentConfigFor(
  hub: KubeClient,
  addOn: AddOn | undefined,
  { defaultConfig }: Published,
): Promise<DeploymentConfig | undefined> {
  const reference = ownConfigOf(addOn);
  if (!reference) return defaultConfig;
  const namespace = addOn?.metadata.namespace ?? '';
  // The hub takes no proxy, and so no credentials.
  if (namespace !== HUB_NAMESPACE) await refuseUnlessShared(hub, namespace, reference);
  return readDeploymentConfig(hub, reference);
}

/** The settings binding goes last: while it stands, what is left cannot be mistaken for a restore. */
export async function unregister(hub: KubeClient, registration: Registration, works: KubeObject[] = []): Promise<void> {
  await deleteAll(hub, [registration.addOn, registration.reportingBinding]);
  await deleteAll(hub, works);
  await deleteAll(hub, [registration.settingsBinding]);
}
