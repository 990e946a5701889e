import {
  AddOnDeploymentConfig,
  MultiClusterObservability,
  ObservabilityAddon,
} from '../../activities/observability/kinds.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../../activities/shared/ocm.ts';
import { editMetadata } from '../../kube/edit.ts';
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Namespace,
  RoleBinding,
  Secret,
  ServiceAccount,
} from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { eventually } from './eventually.js';

export const HUB = 'open-cluster-management-observability';
export const SPOKE = 'open-cluster-management-addon-observability';
export const OWNER = { owner: 'multicluster-observability-operator' };
export const FINALIZER = 'observability.open-cluster-management.io/addon-cleanup';
export const AGENT = 'endpoint-observability-operator';
export const GLOBAL = 'observability:_global';
export const HUB_AGENT = 'observability:_hub';
export const OPENSHIFT = { vendor: 'OpenShift', openshiftVersion: '4.18.0' };
export const SETTINGS = MultiClusterObservability.named('observability');
export const CONFIG_TYPE = { group: 'addon.open-cluster-management.io', resource: 'addondeploymentconfigs' };

export const idOf = (name) => `observability:${name}`;
export const workOf = (name) => ManifestWork.named(`${name}-observability`, name);
export const resourceOf = (name) => ObservabilityAddon.named('observability-addon', name);
export const addOnOf = (name) => ManagedClusterAddOn.named('observability-controller', name);
export const bindingsOf = (name) => [
  ClusterRoleBinding.named(`${name}-endpoint-observability-mco-rolebinding`),
  RoleBinding.named('endpoint-observability-res-rolebinding', name),
];
export const footprintOf = (name) => [workOf(name), resourceOf(name), addOnOf(name), ...bindingsOf(name)];

export const find = (manifests, kind, name) =>
  manifests.find((manifest) => manifest.kind === kind && (!name || manifest.metadata.name === name));
export const podOf = (manifests) => find(manifests, 'Deployment').spec.template.spec;
export const envOf = (manifests) =>
  Object.fromEntries(
    podOf(manifests).containers[0].env.map(({ name, value, valueFrom }) => [
      name,
      value ?? valueFrom?.fieldRef.fieldPath,
    ]),
  );

/** What the tests of the observability add-on do to a world. */
export function helpersFor(world) {
  const helpers = {
    /** A cluster that no agent serves. */
    async addCluster(name, labels = OPENSHIFT, annotations = undefined) {
      await world.hub.create(Namespace.named(name));
      await world.hub.create({
        ...ManagedCluster.named(name, undefined, { labels, annotations }),
        spec: { hubAcceptsClient: true },
      });
    },
    async place(name, labels, annotations) {
      await helpers.addCluster(name, labels, annotations);
      await world.reach(idOf(name), { phase: 'Placed' });
    },
    label: (name, labels) => editMetadata(world.hub, ManagedCluster.named(name), { labels }),
    manifestsOf: async (name) => (await world.hub.get(workOf(name))).spec.workload.manifests,
    /** Waits until the manifests in the cluster's work pass `check`. */
    delivered: (name, check) => eventually(async () => check(await helpers.manifestsOf(name))),
    existing: async (references) =>
      (await Promise.all(references.map((reference) => world.hub.get(reference)))).filter(Boolean).map(describeObject),
    remove: async (reference) => world.hub.delete(await world.hub.get(reference)),
    enableMetrics: (enableMetrics) =>
      world.hub.patch(SETTINGS, { spec: { observabilityAddonSpec: { enableMetrics } } }),
    holdFinalizer: (name, finalizer = FINALIZER) =>
      editMetadata(world.hub, resourceOf(name), { addFinalizers: [finalizer] }),
    addConfig: (name, namespace, spec) => world.hub.create({ ...AddOnDeploymentConfig.named(name, namespace), spec }),
    useConfig: (cluster, name, namespace) =>
      world.hub.patch(addOnOf(cluster), { spec: { configs: [{ ...CONFIG_TYPE, name, namespace }] } }),

    /** A create or merge patch under another field manager. */
    async writeAs(fieldManager, target, patch) {
      const path = patch
        ? await world.hub.pathOf(target)
        : await world.hub.collectionPath(target, target.metadata.namespace);
      const request = patch
        ? { method: 'PATCH', headers: { 'content-type': 'application/merge-patch+json' } }
        : { method: 'POST' };
      return world.hub.request({ ...request, path, action: 'write', query: { fieldManager }, body: patch ?? target });
    },

    async ownedObjects() {
      const kinds = [
        ManifestWork,
        ObservabilityAddon,
        ManagedClusterAddOn,
        ClusterRole,
        ClusterRoleBinding,
        RoleBinding,
        Deployment,
        Secret,
        ConfigMap,
        ServiceAccount,
      ];
      const lists = await Promise.all(
        kinds.map((kind) => world.hub.list(kind, { labelSelector: `owner=${OWNER.owner}` })),
      );
      return lists.flat().map(describeObject);
    },

    /** Those of `keys` whose workflows get new history while `action` runs. */
    async wokenBy(keys, action) {
      const woken = await world.wokenBy(keys.map(idOf), action);
      return keys.filter((key) => woken.includes(idOf(key)));
    },
  };
  return helpers;
}
