import type { FastifyInstance } from 'fastify';
import { AUTO_IMPORT_SECRET, importSecretOf } from '../../activities/import/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { Namespace, Secret } from '../../kube/kinds.ts';
import { toYamlStream } from '../../kube/yaml.ts';
import type { Permission } from '../../workers/family.ts';
import {
  clusterNameSchema,
  manifestsOf,
  registerCluster,
  registrationSchema,
  type Registration,
} from '../operations/register-cluster.ts';
import { callerOf } from './access.ts';
import { parseInput } from './problems.ts';
import type { ApiContext } from './server.ts';

const CLUSTER_SET_LABEL = 'cluster.open-cluster-management.io/clusterset';
const MANIFESTS_TIMEOUT_MS = 20_000;

/** OCM's webhook would ask these of the caller, but sees only Fleetwright. */
const ACCEPT = {
  resource: { ...ManagedCluster, apiVersion: 'register.open-cluster-management.io/v1' },
  subresource: 'accept',
  verb: 'update',
};
const JOIN = { resource: { ...ManagedCluster, plural: 'managedclustersets' }, subresource: 'join', verb: 'create' };

function permissionsFor(
  { name, labels, kubeconfig }: Registration,
  existing: ManagedCluster | undefined,
): Permission[] {
  const [from, to] = [existing?.metadata.labels?.[CLUSTER_SET_LABEL], labels?.[CLUSTER_SET_LABEL]];
  const sets = to === undefined || to === from ? [] : [from, to].filter((set) => set !== undefined);
  const secretVerbs = kubeconfig === undefined ? [] : ['create', 'update', 'delete'];
  return [
    { resource: ManagedCluster, verb: 'create' },
    { resource: ManagedCluster, verb: 'patch', name },
    { ...ACCEPT, name },
    { resource: Namespace, verb: 'create' },
    ...sets.map((set) => ({ ...JOIN, name: set })),
    ...secretVerbs.map((verb) => ({
      resource: Secret,
      verb,
      namespace: name,
      name: verb === 'create' ? undefined : AUTO_IMPORT_SECRET,
    })),
  ];
}

export function clusterRoutes(api: FastifyInstance, { fleet }: ApiContext): void {
  const { hub } = fleet.dependencies;

  api.post('/clusters', async (request, reply) => {
    const registration = parseInput(registrationSchema, request.body, 'the body');
    const { name } = registration;
    await callerOf(request).require(...permissionsFor(registration, await hub.get(ManagedCluster.named(name))));
    const result = await registerCluster(hub, registration);
    const id = `import:${name}`;
    return reply
      .code(result === 'registered' ? 202 : 200)
      .header('location', `/v1/workflows/${id}`)
      .send({ id, result });
  });

  api.get<{ Params: { name: string } }>('/clusters/:name/manifests', async (request, reply) => {
    const name = parseInput(clusterNameSchema, request.params.name, 'the name');
    await callerOf(request).require({ resource: Secret, verb: 'get', ...importSecretOf(name).metadata });
    const { crds, objects } = await manifestsOf(hub, name, MANIFESTS_TIMEOUT_MS);
    return reply
      .type('application/yaml')
      .header('cache-control', 'no-store')
      .send(toYamlStream([...crds, ...objects]));
  });
}
