import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { rollBack } from '../../activities/deployables/decisions.ts';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { FAMILY } from '../../activities/deployables/names.ts';
import { Problem } from '../../kube/problem.ts';
import {
  batchSchema,
  deployableNameSchema,
  hostSourceSchema,
  namespaceOfHost,
  namespaceSchema,
  registerBatch,
  type Batch,
} from '../operations/deployables.ts';
import { CONFLICT } from '../operations/register-cluster.ts';
import { callerOf } from './access.ts';
import { documented } from './openapi.ts';
import { parseInput } from './problems.ts';
import type { ApiContext } from './server.ts';

const nameSchema = z.object({ namespace: namespaceSchema, name: deployableNameSchema });
const resultsSchema = z.object({ items: z.array(z.looseObject({ name: z.string(), result: z.string() })) });
const rollbackSchema = z.strictObject({ revision: z.string().min(1).max(128).optional() });

export function deployableRoutes(api: FastifyInstance, { fleet, config }: ApiContext): void {
  const { hub, store } = fleet.dependencies;

  async function register(
    request: FastifyRequest,
    reply: FastifyReply,
    batch: Batch,
    verbs: string[],
  ): Promise<unknown> {
    const namespace = namespaceOfHost(batch.host);
    await callerOf(request).require(...verbs.map((verb) => ({ resource: Deployable, verb, namespace })));
    if (!config.families.some(({ family }) => family.name === FAMILY))
      throw new Problem(CONFLICT, 'the config has no section deployables');
    const items = await registerBatch(hub, batch);
    return reply.code(items.some(({ result }) => result === 'failed') ? 422 : 202).send({ items });
  }

  api.put(
    '/deployables',
    documented({
      summary: "Register a host's Deployables from one source",
      body: batchSchema,
      status: 202,
      response: resultsSchema,
    }),
    (request, reply) =>
      register(request, reply, parseInput(batchSchema, request.body, 'the body'), ['create', 'update', 'delete']),
  );

  api.delete(
    '/deployables',
    documented({ summary: 'Deregister them', query: hostSourceSchema, status: 202, response: resultsSchema }),
    (request, reply) =>
      register(request, reply, { ...parseInput(hostSourceSchema, request.query, 'the query'), deployables: [] }, [
        'delete',
      ]),
  );

  api.post(
    '/deployables/:namespace/:name/rollback',
    documented({
      summary: 'Return to a good revision',
      body: rollbackSchema,
      status: 202,
      response: z.object({ from: z.string(), to: z.string() }),
    }),
    async (request, reply) => {
      const { namespace, name } = parseInput(nameSchema, request.params, 'the path');
      const caller = callerOf(request);
      await caller.require({ resource: Deployable, verb: 'patch', namespace, name });
      const { revision } = parseInput(rollbackSchema, request.body ?? {}, 'the body');
      return reply.code(202).send(await rollBack(store, `${namespace}:${name}`, revision, caller.name));
    },
  );
}
