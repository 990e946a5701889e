import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { REQUEST_SCHEMAS } from '../../activities/shared/requests.ts';
import { Problem } from '../../kube/problem.ts';
import { verbFor, type Action, type Permission } from '../../workers/family.ts';
import { isWorkflowId, REQUEST_SIGNALS } from '../../workflows/contract.ts';
import { CONFLICT } from '../operations/register-cluster.ts';
import { filterSchema, listPage, MAX_PAGE_SIZE, statusesOf } from '../operations/statuses.ts';
import { explainFleet } from '../operations/why.ts';
import { workflowIdOf } from '../temporal/workflow-ids.ts';
import { callerOf } from './access.ts';
import { documented, statusSchema } from './openapi.ts';
import { parseInput } from './problems.ts';
import type { ApiContext } from './server.ts';

export const pageSchema = z.strictObject({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(500),
  pageToken: z.string().max(2000).optional(),
});
export const statusPageSchema = z.object({ items: z.array(statusSchema), nextPageToken: z.string().optional() });

const listSchema = filterSchema.extend(pageSchema.shape);
const startSchema = z.strictObject({ id: z.string().regex(/^[\w.:~-]{1,400}$/, 'is not a workflow id') });
const receiptSchema = z.object({ workflows: z.array(z.string()), confirmed: z.boolean().optional() });
const historySchema = z.object({
  items: z.array(
    z.object({
      at: z.iso.datetime(),
      target: z.string(),
      action: z.string(),
      by: z.string(),
      details: z.looseObject({}).optional(),
    }),
  ),
});
const diagnosisSchema = z.object({
  faults: z.array(z.object({ cause: z.string(), nextAction: z.string() })),
  groups: z.array(
    z.object({
      cause: z.string(),
      family: z.string(),
      health: z.string(),
      workflows: z.array(z.string()),
      example: statusSchema,
    }),
  ),
  total: z.int(),
});

interface ById {
  Params: { id: string };
}

function readRoutes(api: FastifyInstance, context: ApiContext): void {
  const { fleet, config } = context;

  /** The families whose workflows the caller may list. Fails if there are none, or `asked` is not among them. */
  async function visibleFamilies(request: FastifyRequest, asked: string | undefined): Promise<string[]> {
    const caller = callerOf(request);
    const needed = config.families.map(({ family }) => ({
      name: family.name,
      permission: family.permission('get', undefined, config.namespace),
    }));
    const answers = await Promise.all(needed.map(({ permission }) => caller.may(permission)));
    const families = needed.filter((_, index) => answers[index]).map(({ name }) => name);
    const refused = needed.filter(({ name }) => !families.includes(name) && (families.length === 0 || name === asked));
    if (refused.length > 0) throw caller.refusal(refused.map(({ permission }) => permission));
    return families;
  }

  api.get(
    '/workflows',
    documented({ summary: 'List the running workflows', query: listSchema, response: statusPageSchema }),
    async (request) => {
      const { limit, pageToken, ...filter } = parseInput(listSchema, request.query, 'the query');
      return listPage(
        fleet.temporal,
        { ...filter, families: await visibleFamilies(request, filter.family) },
        limit,
        pageToken,
      );
    },
  );

  api.get(
    '/why',
    documented({ summary: 'Group what is not ready by cause', query: filterSchema, response: diagnosisSchema }),
    async (request) => {
      const filter = parseInput(filterSchema, request.query, 'the query');
      return explainFleet(fleet.temporal, { ...filter, families: await visibleFamilies(request, filter.family) });
    },
  );

  api.get<ById>(
    '/workflows/:id',
    documented({ summary: "Read a workflow's status", response: statusSchema }),
    async (request) => {
      const { family, key } = await fleet.resolve(request.params.id);
      await callerOf(request).require(family.permission('get', key, config.namespace));
      return (await statusesOf(fleet.temporal, request.params.id))[0];
    },
  );

  api.get<ById>(
    '/workflows/:id/history',
    documented({ summary: 'Read who asked for what', response: historySchema }),
    async (request) => {
      await callerOf(request).require(await permissionFor(context, 'get', request.params.id));
      return { items: await fleet.history(request.params.id) };
    },
  );
}

/** `target` is a workflow id, or a cluster name that stands for all of that cluster's workflows. */
async function permissionFor({ fleet, config }: ApiContext, action: Action, target: string): Promise<Permission> {
  if (!isWorkflowId(target)) return { resource: ManagedCluster, name: target, verb: verbFor(action, target) };
  const { family, key } = await fleet.resolve(target);
  return family.permission(action, key, config.namespace);
}

function requestRoutes(api: FastifyInstance, context: ApiContext): void {
  const { fleet, config } = context;

  api.post(
    '/workflows',
    documented({ summary: 'Start a workflow, or wake it', body: startSchema, status: 202, response: startSchema }),
    async (request, reply) => {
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
    },
  );

  api.post<ById>(
    '/workflows/:id/wake',
    documented({ summary: 'Check again now', status: 202, response: receiptSchema }),
    async (request, reply) => {
      await callerOf(request).require(await permissionFor(context, 'wake', request.params.id));
      return reply.code(202).send(await fleet.wake(request.params.id));
    },
  );

  for (const name of REQUEST_SIGNALS) {
    const operation = {
      summary: `Store a request to ${name}`,
      body: REQUEST_SCHEMAS[name],
      status: 202,
      response: receiptSchema,
    };
    api.post<ById>(`/workflows/:id/${name}`, documented(operation), async (request, reply) => {
      const caller = callerOf(request);
      await caller.require(await permissionFor(context, name, request.params.id));
      return reply.code(202).send(await fleet.request(request.params.id, { name, payload: request.body }, caller.name));
    });
  }
}

export function workflowRoutes(api: FastifyInstance, context: ApiContext): void {
  readRoutes(api, context);
  requestRoutes(api, context);
}
