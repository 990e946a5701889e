import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { Problem } from '../../kube/problem.ts';
import { verbFor, type Action, type Permission } from '../../workers/family.ts';
import { REQUEST_SIGNALS } from '../../workflows/contract.ts';
import { CONFLICT } from '../operations/register-cluster.ts';
import { filterSchema, listPage, MAX_PAGE_SIZE, statusesOf } from '../operations/statuses.ts';
import { isWorkflowId, workflowIdOf } from '../temporal/workflow-ids.ts';
import { callerOf } from './access.ts';
import { parseInput } from './problems.ts';
import type { ApiContext } from './server.ts';

const listSchema = filterSchema.extend({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(500),
  pageToken: z.string().max(2000).optional(),
});

const startSchema = z.strictObject({ id: z.string().regex(/^[\w.:~-]{1,400}$/, 'is not a workflow id') });

interface ById {
  Params: { id: string };
}

export function workflowRoutes(api: FastifyInstance, { fleet, config }: ApiContext): void {
  /** `target` is a workflow id, or a cluster name that stands for all of that cluster's workflows. */
  async function permissionFor(action: Action, target: string): Promise<Permission> {
    if (!isWorkflowId(target)) return { resource: ManagedCluster, name: target, verb: verbFor(action, target) };
    const { family, key } = await fleet.resolve(target);
    return family.permission(action, key, config.namespace);
  }

  api.get('/workflows', async (request) => {
    const { limit, pageToken, ...filter } = parseInput(listSchema, request.query, 'the query');
    const caller = callerOf(request);
    const needed = config.families.map(({ family }) => ({
      name: family.name,
      permission: family.permission('get', undefined, config.namespace),
    }));
    const answers = await Promise.all(needed.map(({ permission }) => caller.may(permission)));
    const families = needed.filter((_, index) => answers[index]).map(({ name }) => name);
    const refused = needed.filter(
      ({ name }) => !families.includes(name) && (families.length === 0 || name === filter.family),
    );
    if (refused.length > 0) throw caller.refusal(refused.map(({ permission }) => permission));
    return listPage(fleet.temporal, { ...filter, families }, limit, pageToken);
  });

  api.post('/workflows', async (request, reply) => {
    const ref = await fleet.resolve(parseInput(startSchema, request.body, 'the body').id);
    await callerOf(request).require(ref.family.permission('wake', ref.key, config.namespace));
    if (!config.families.some(({ family }) => family === ref.family)) {
      throw new Problem(CONFLICT, `the config has no section ${ref.family.section}`);
    }
    await fleet.start(ref);
    const id = workflowIdOf(ref);
    return reply
      .code(202)
      .header('location', `/v1/workflows/${encodeURIComponent(id)}`)
      .send({ id });
  });

  api.get<ById>('/workflows/:id', async (request) => {
    const { family, key } = await fleet.resolve(request.params.id);
    await callerOf(request).require(family.permission('get', key, config.namespace));
    return (await statusesOf(fleet.temporal, request.params.id))[0];
  });

  api.post<ById>('/workflows/:id/wake', async (request, reply) => {
    await callerOf(request).require(await permissionFor('wake', request.params.id));
    return reply.code(202).send(await fleet.wake(request.params.id));
  });

  for (const name of REQUEST_SIGNALS) {
    api.post<ById>(`/workflows/:id/${name}`, async (request, reply) => {
      const caller = callerOf(request);
      await caller.require(await permissionFor(name, request.params.id));
      return reply.code(202).send(await fleet.request(request.params.id, { name, payload: request.body }, caller.name));
    });
  }
}
