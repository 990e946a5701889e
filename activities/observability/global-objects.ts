import { apply, refuseIfDeleting } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ClusterRole } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ALL_VERBS, READ_VERBS, rule } from '../../kube/rbac.ts';
import { ManagedClusterAddOn } from '../shared/ocm.ts';
import { CONFIG_TYPE } from './deployment-config.ts';
import { publicHostOf } from './hub-info.ts';
import {
  ADDON_GROUP,
  ClusterManagementAddOn,
  crdNameOf,
  MultiClusterObservability,
  OBSERVABILITY_GROUP,
  ObservabilityAddon,
} from './kinds.ts';
import { ADDON_NAME, REPORTING_ROLE, SETTINGS_ROLE } from './names.ts';
import { isOurs, isOwned, owned, PLACED_WITH_ANNOTATION, refuseUnlessOwned } from './ownership.ts';

const DASHBOARD_PATH = '/d/2b679d600f3b9e7676a7c5ac3643d448/acm-clusters-overview';
const LINK_ANNOTATION = 'console.open-cluster-management.io/launch-link';

export const ADDON_META = { displayName: 'Observability Controller', description: 'Manages Observability components.' };

export const withSubresources = (resource: string, ...subresources: string[]): string[] => [
  resource,
  ...subresources.map((subresource) => `${resource}/${subresource}`),
];

const settingsRole = owned({
  ...ClusterRole.named(SETTINGS_ROLE),
  rules: [rule(OBSERVABILITY_GROUP, [MultiClusterObservability.plural], READ_VERBS)],
});

const reportingRole = owned({
  ...ClusterRole.named(REPORTING_ROLE),
  rules: [
    rule(OBSERVABILITY_GROUP, withSubresources(ObservabilityAddon.plural, 'status'), [...READ_VERBS, 'update']),
    rule('', ['pods'], READ_VERBS),
    rule(ADDON_GROUP, withSubresources(ManagedClusterAddOn.plural, 'status', 'finalizers'), ALL_VERBS),
    rule('coordination.k8s.io', ['leases'], [...READ_VERBS, 'create', 'update', 'delete']),
  ],
});

/** Returns the settings role, which is the companion of the ClusterManagementAddOn. */
export async function applyGlobalRoles(hub: KubeClient): Promise<KubeObject> {
  await apply(hub, reportingRole, { guard: refuseUnlessOwned });
  return (await apply(hub, settingsRole, { guard: refuseUnlessOwned })).object;
}

/** Creates the ClusterManagementAddOn if there is none. An existing one's spec is the user's. */
export async function ensureDefinition(
  hub: KubeClient,
  live: ClusterManagementAddOn | undefined,
  companion: KubeObject,
): Promise<void> {
  const annotations = { [PLACED_WITH_ANNOTATION]: companion.metadata.uid ?? '' };
  if (live) {
    refuseIfDeleting(live);
    if (isOurs(live)) await editMetadata(hub, live, { annotations });
    return;
  }
  const grafana = await publicHostOf(hub, 'grafana');
  const link = grafana && {
    [LINK_ANNOTATION]: `https://${grafana}${DASHBOARD_PATH}`,
    [`${LINK_ANNOTATION}-text`]: 'Grafana',
  };
  await hub.create(
    owned({
      ...ClusterManagementAddOn.named(ADDON_NAME, undefined, { annotations: { ...annotations, ...link } }),
      spec: {
        addOnMeta: ADDON_META,
        installStrategy: { type: 'Manual' },
        addOnConfiguration: { crdName: crdNameOf(ObservabilityAddon) },
        supportedConfigs: [CONFIG_TYPE],
      },
    }),
  );
}

/** The global objects that exist and are Fleetwright's or the Go operator's. */
export async function readGlobalObjects(
  hub: KubeClient,
): Promise<Partial<Record<'definition' | 'settingsRole' | 'reportingRole', KubeObject>>> {
  const ifOwned = (live: KubeObject | undefined): KubeObject | undefined => (live && isOwned(live) ? live : undefined);
  const definition = await hub.get(ClusterManagementAddOn.named(ADDON_NAME));
  // The Go operator does not label this one.
  const isOperators = definition?.spec?.addOnConfiguration?.crdName === crdNameOf(ObservabilityAddon);
  return {
    definition: isOperators ? definition : ifOwned(definition),
    settingsRole: ifOwned(await hub.get(settingsRole)),
    reportingRole: ifOwned(await hub.get(reportingRole)),
  };
}
