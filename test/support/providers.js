import { ClusterOperator } from '../../activities/providers/cluster-operator.ts';
import { DEFAULT_NAMESPACE, providerOf } from '../../activities/providers/names.ts';
import { Infrastructure } from '../../activities/shared/openshift.ts';
import { minimalCrd } from '../../kube/crd.ts';
import { ConfigMap, CustomResourceDefinition, Deployment } from '../../kube/kinds.ts';
import { componentsOf, sampleProvider } from '../../sandbox/demo/sample-provider.ts';

export const CORE_ID = 'provider:core-cluster-api';
export const AVAILABLE = { health: 'Ready', phase: 'Available' };
export const OPENSHIFT_CRDS = [Infrastructure, ClusterOperator].map((kind) => minimalCrd(kind));

export function transport(key, version, components, name = key) {
  const provider = providerOf(key);
  const labels = {
    'provider.cluster.x-k8s.io/type': provider.type,
    'provider.cluster.x-k8s.io/name': provider.name,
    'provider.cluster.x-k8s.io/version': version,
  };
  const text = typeof components === 'string' ? components : componentsOf(components);
  return { ...ConfigMap.named(name, DEFAULT_NAMESPACE, { labels }), data: { components: text } };
}

/** A sample release that a test can edit: `crd`, `deployment` and `container` are parts of `objects`. */
export function release(key, version = 'v1.0.0', ...extras) {
  const objects = [...structuredClone(sampleProvider(providerOf(key), version)), ...extras];
  const [crd, deployment] = ['CustomResourceDefinition', 'Deployment'].map((kind) =>
    objects.find((one) => one.kind === kind),
  );
  return { key, version, objects, crd, deployment, container: deployment.spec.template.spec.containers[0] };
}

/** One provider of a test world, with references to the objects of its sample release. */
export function providerIn(world, key) {
  const { name } = providerOf(key);
  const id = `provider:${key}`;
  const namespace = `${name}-system`;
  const deployment = Deployment.named(`${name}-manager`, namespace);
  const load = ({ version, objects }) => world.hub.serverSideApply(transport(key, version, objects));
  const runs = (version) => world.reach(id, { ...AVAILABLE, facts: { version } });
  return {
    ...{ id, key, namespace, deployment, load, runs },
    crd: CustomResourceDefinition.named(`samples.${name}.sample.fleetwright.io`),
    sample: { apiVersion: `${name}.sample.fleetwright.io/v1`, kind: 'Sample', metadata: { name: 'one', namespace } },
    release: (...args) => release(key, ...args),
    container: async () => (await world.hub.get(deployment)).spec.template.spec.containers[0],
    async install(one = release(key)) {
      await load(one);
      return runs(one.version);
    },
  };
}

/** Changes an object as `kubectl edit` would, under a field manager that is not Fleetwright's. */
export async function editByHand(world, reference, change) {
  for (;;) {
    const body = await world.hub.get(reference);
    change(body);
    const path = await world.hub.pathOf(reference);
    try {
      return await world.hub.request({
        method: 'PUT',
        path,
        action: 'edit',
        query: { fieldManager: 'kubectl-edit' },
        body,
      });
    } catch (error) {
      if (error.status !== 409) throw error;
    }
  }
}

export async function setPlatform(world, type) {
  const reference = Infrastructure.named('cluster');
  if (!(await world.hub.get(reference))) await world.hub.create({ ...reference, spec: {} });
  await world.hub.patch(reference, { status: { platformStatus: { type } } }, { subresource: 'status' });
}

/** The size of the largest event in the history of any provider's workflow. */
export async function largestEventBytes(world) {
  let largest = 0;
  for await (const { workflowId, runId } of world.temporal.workflow.list()) {
    if (!workflowId.startsWith('provider:')) continue;
    const { events } = await world.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    largest = Math.max(largest, ...events.map((event) => event.constructor.encode(event).finish().length));
  }
  return largest;
}
