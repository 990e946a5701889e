import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import { INVALID_REQUEST } from '../../activities/shared/requests.ts';
import { KubeError } from '../../kube/errors.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import type { Logger } from '../../workers/log.ts';
import { CONFLICT } from '../operations/register-cluster.ts';
import { NOT_FOUND } from '../operations/statuses.ts';
import { explainTemporal, GRPC, grpcErrorOf } from '../temporal/connection.ts';
import { FORBIDDEN, UNAUTHENTICATED } from './access.ts';

export const TOO_MANY_REQUESTS = 'Too many requests';

const STATUS_BY_REASON: Record<string, number> = {
  [UNAUTHENTICATED]: 401,
  [FORBIDDEN]: 403,
  [NOT_FOUND]: 404,
  [CONFLICT]: 409,
  [TOO_MANY_REQUESTS]: 429,
  'Object is being deleted': 409,
  'Temporal request failed': 503,
};

export function parseInput<T>(schema: z.ZodType<T>, value: unknown, source: string): T {
  return validate(schema, value, { reason: INVALID_REQUEST, source });
}

function statusOf(problem: Problem): number {
  // The hub's refusal of Fleetwright's own request must not read as a refusal of the caller.
  if (problem instanceof KubeError) return [400, 413, 422].includes(problem.status) ? 400 : 502;
  return STATUS_BY_REASON[problem.reason] ?? (problem.reason.startsWith('Invalid') ? 400 : 500);
}

/** Answers with an RFC 9457 problem. */
export function sendProblem(reply: FastifyReply, error: unknown, log: Logger): FastifyReply {
  const { statusCode = 0, code, message = '' } = error as { statusCode?: number; code?: unknown; message?: string };
  const isMalformed = typeof code === 'string' && code.startsWith('FST_') && statusCode < 500;
  const grpc = grpcErrorOf(error);
  const fault = isMalformed ? message : grpc?.code === GRPC.invalidArgument ? grpc.details : undefined;
  const problem = fault === undefined ? asProblem(explainTemporal(error)) : new Problem(INVALID_REQUEST, fault);
  const status = isMalformed ? statusCode : statusOf(problem);
  if (status >= 500) log.error({ error: problem }, 'a REST call failed');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return reply
    .code(status)
    .type('application/problem+json')
    .send({ title: problem.reason, status, detail: problem.message, ...problem.advice });
}
