import * as kinds from '../../activities/deployables/kinds.ts';
import { IS_LOCAL, ROLLOUT_ANNOTATION, WORK_LABEL, workLabelOf } from '../../activities/deployables/names.ts';
import { AVAILABLE, ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { setConditions } from '../../kube/conditions.ts';
import { minimalCrd } from '../../kube/crd.ts';
import { ConfigMap, defineKind, Deployment, Event, Namespace } from '../../kube/kinds.ts';
import { putDeployable } from '../../starters/operations/deployables.ts';
import { eventually } from './eventually.js';

export const { Deployable } = kinds;
export const HOME = 'fleetwright';
export const LOCAL = { [IS_LOCAL]: 'true' };
export const Claim = defineKind('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', 'Namespaced');

export const DEPLOYABLE_CRDS = [
  kinds.Deployable,
  kinds.Subscription,
  kinds.PlacementRule,
  kinds.Placement,
  kinds.PlacementDecision,
  kinds.ManagedClusterSet,
  kinds.ManagedClusterSetBinding,
].map((kind) => minimalCrd(kind));

export const idOf = (name, namespace = HOME) => `deployable:${namespace}:${name}`;
export const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
export const on = (...names) => ({ clusters: names.map((name) => ({ name })) });
export const where = (matchLabels) => ({ clusterSelector: { matchLabels } });
export const staged = (policy) => ({ [ROLLOUT_ANNOTATION]: JSON.stringify(policy) });

export const configMap = (name, data = {}, metadata = {}) => ({ ...ConfigMap.named(name, 'default', metadata), data });

export function deployment(name, image, replicas = 2) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } };
  return { ...Deployment.named(name, 'default'), spec: { replicas, selector: { matchLabels: labels }, template } };
}

export const claim = (name, namespace = 'default') => ({
  ...Claim.named(name, namespace),
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});

/** A CRD in the group example.com, padded to about `kib`. */
export function crd(kind, { kib = 0, plural = `${kind.toLowerCase()}s` } = {}) {
  const padding = kib > 0 ? { padding: { type: 'string', description: 'x'.repeat(kib * 1024) } } : undefined;
  const definition = minimalCrd({ apiVersion: 'example.com/v1', kind, plural, namespaced: true }, padding);
  return { ...definition, metadata: { name: definition.metadata.name } };
}

export const custom = (kind, name, fields) => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, namespace: 'default' },
  ...fields,
});

/** Fields that Kubernetes' typed JavaScript client renames or converts. */
export const NETWORK_POLICY = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'only-web', namespace: 'default' },
  spec: {
    podSelector: {},
    policyTypes: ['Ingress'],
    ingress: [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }], ports: [{ port: 80, protocol: 'TCP' }] }],
  },
};

export const ODD_FIELDS = {
  default: 'on',
  from: ['2024-01-02T03:04:05Z'],
  nested: { 'a.b': [1, 2.5, false], empty: {} },
};

export async function publish(world, name, spec, { namespace = HOME, ...metadata } = {}) {
  return (await putDeployable(world.hub, { ...Deployable.named(name, namespace, metadata), spec })).object;
}

/** Waits for a status that is about the Deployable's present spec. */
export async function settle(world, name, expected = { health: 'Ready' }, { namespace = HOME, timeoutMs } = {}) {
  const { generation } = (await world.hub.get(Deployable.named(name, namespace))).metadata;
  const facts = { ...expected.facts, generation: String(generation) };
  return world.reach(idOf(name, namespace), { ...expected, facts }, timeoutMs);
}

export async function deploy(world, name, spec, metadata = {}, expected = undefined) {
  await publish(world, name, spec, metadata);
  return settle(world, name, expected, { namespace: metadata.namespace });
}

export async function undeploy(world, name, namespace = HOME) {
  await world.hub.delete(await world.hub.get(Deployable.named(name, namespace)));
  await eventually(async () => expect(await world.hub.get(Deployable.named(name, namespace))).toBeUndefined());
}

export const statusOn = async (world, name, namespace = HOME) =>
  (await world.hub.get(Deployable.named(name, namespace))).status;

export function worksOf(world, name, namespace = HOME) {
  return world.hub.list(ManifestWork, { labelSelector: `${WORK_LABEL}=${workLabelOf(`${namespace}:${name}`)}` });
}

export const clustersWith = async (world, name, namespace) =>
  [...new Set((await worksOf(world, name, namespace)).map(({ metadata }) => metadata.namespace))].sort();

export async function eventsOf(world, name) {
  const events = await world.hub.list(Event, { namespace: HOME, fieldSelector: `involvedObject.name=${name}` });
  return events.map(({ type, reason, message }) => `${type} ${reason}: ${message}`);
}

export const setAvailable = (world, name, status) =>
  setConditions(world.hub, ManagedCluster.named(name), { type: AVAILABLE, status, reason: 'Test', message: '' });

/** Clusters that look available and have no agent, for tests of what is written on the hub. */
export async function addSilentClusters(world, prefix, count, labels) {
  const names = Array.from({ length: count }, (_, index) => `${prefix}-${String(index).padStart(3, '0')}`);
  await Promise.all(
    names.map(async (name) => {
      await world.hub.create(Namespace.named(name));
      await world.hub.create({
        ...ManagedCluster.named(name, undefined, { labels }),
        spec: { hubAcceptsClient: true },
      });
      await setAvailable(world, name, 'True');
    }),
  );
  return names;
}

/** A merge patch under another field manager than the test client's, which is Fleetwright's. */
export async function patchAs(client, fieldManager, object, body, subresource) {
  const headers = { 'content-type': 'application/merge-patch+json' };
  const path = await client.pathOf(object, subresource);
  return client.request({ method: 'PATCH', path, action: 'patch', query: { fieldManager }, headers, body });
}

export const imageOn = async (client, name) =>
  (await client.get(Deployment.named(name, 'default')))?.spec.template.spec.containers[0].image;

export const becomes = (read, expected, timeoutMs) =>
  eventually(async () => expect(await read()).toEqual(expected), timeoutMs);
