import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { AUTO_IMPORT_SECRET, FAMILY, importSecretOf } from '../../activities/import/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { Namespace, Secret } from '../../kube/kinds.ts';
import { Problem } from '../../kube/problem.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import { toYamlStream } from '../../kube/yaml.ts';
import type { Permission } from '../../workers/family.ts';
import {
  clusterNameSchema,
  CONFLICT,
  manifestsOf,
  registerCluster,
  registrationSchema,
  type Registration,
} from '../operations/register-cluster.ts';
import { listPage } from '../operations/statuses.ts';
import { callerOf } from './access.ts';
import { documented } from './openapi.ts';
import { parseInput } from './problems.ts';
import type { ApiContext } from './server.ts';
import { pageSchema, statusPageSchema } from './workflow-routes.ts';

const CLUSTER_SET_LABEL = 'cluster.open-cluster-management.io/clusterset';
const MANIFESTS_TIMEOUT_MS = 20_000;

const registeredSchema = z.object({ id: z.string(), result: z.enum(['registered', 'already imported']) });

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
  const { hub, clusterSelector } = fleet.dependencies;

  api.get(
    '/clusters',
    documented({
      summary: "List the clusters, by their import's status",
      query: pageSchema,
      response: statusPageSchema,
    }),
    async (request) => {
      const { limit, pageToken } = parseInput(pageSchema, request.query, 'the query');
      await callerOf(request).require({ resource: ManagedCluster, verb: 'list' });
      return listPage(fleet.temporal, { family: FAMILY }, limit, pageToken);
    },
  );

  api.post(
    '/clusters',
    documented({ summary: 'Import a cluster', body: registrationSchema, status: 202, response: registeredSchema }),
    async (request, reply) => {
      const registration = parseInput(registrationSchema, request.body, 'the body');
      const { name } = registration;
      const existing = await hub.get(ManagedCluster.named(name));
      await callerOf(request).require(...permissionsFor(registration, existing));
      if (!matchesSelector(clusterSelector, { ...existing?.metadata.labels, ...registration.labels })) {
        throw new Problem(CONFLICT, `${name} would be outside clusterSelector`, {
          nextAction: 'Give it labels that the selector matches.',
        });
      }
      const result = await registerCluster(hub, registration);
      const id = `import:${name}`;
      return reply
        .code(result === 'registered' ? 202 : 200)
        .header('location', `/v1/workflows/${id}`)
        .send({ id, result });
    },
  );

  api.get<{ Params: { name: string } }>(
    '/clusters/:name/manifests',
    documented({ summary: 'Read the manifests to apply by hand', response: 'application/yaml' }),
    async (request, reply) => {
      const name = parseInput(clusterNameSchema, request.params.name, 'the name');
      await callerOf(request).require({ resource: Secret, verb: 'get', ...importSecretOf(name).metadata });
      const { crds, objects } = await manifestsOf(hub, name, MANIFESTS_TIMEOUT_MS);
      return reply
        .type('application/yaml')
        .header('cache-control', 'no-store')
        .send(toYamlStream([...crds, ...objects]));
    },
  );
}
