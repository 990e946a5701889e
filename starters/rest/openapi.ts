import type { FastifyInstance, RouteShorthandOptions } from 'fastify';
import { z } from 'zod';
import { HEALTHS } from '../../workflows/contract.ts';

/** What a route takes and returns. The schemas for input are the ones that its handler checks with. */
export interface Operation {
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType;
  status?: number;
  /** A schema for JSON, or the media type of anything else. */
  response: z.ZodType | string;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    operation?: Operation;
  }
}

const text = z.string().optional();

export const statusSchema = z.looseObject({
  id: z.string(),
  family: z.string(),
  cluster: text,
  health: z.enum(HEALTHS),
  phase: z.string(),
  step: z.string(),
  since: z.iso.datetime(),
  cause: text,
  message: text,
  blockedBy: text,
  nextAction: text,
  retryAt: text,
  expiresAt: text,
  facts: z.record(z.string(), z.union([z.string(), z.array(z.string())])).optional(),
});

const problemSchema = z.object({
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  blockedBy: text,
  nextAction: text,
});

export const documented = (operation: Operation): RouteShorthandOptions => ({ config: { operation } });

function jsonSchemaOf(schema: z.ZodType): object {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

function describe(url: string, { summary, query, body, status = 200, response }: Operation): object {
  const inPath = [...url.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries<z.ZodType>(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema: jsonSchemaOf(schema),
  }));
  const json = (schema: z.ZodType, type = 'application/json'): object => ({ [type]: { schema: jsonSchemaOf(schema) } });
  return {
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: !body.safeParse({}).success, content: json(body) },
    responses: {
      [status]: { description: summary, content: typeof response === 'string' ? { [response]: {} } : json(response) },
      default: { description: 'What went wrong', content: json(problemSchema, 'application/problem+json') },
    },
  };
}

/** Serves /openapi.json for the routes that are added from now on. One under /v1 without a description is refused. */
export function serveOpenApi(server: FastifyInstance): void {
  const routes: [url: string, method: string, operation: Operation][] = [];
  server.addHook('onRoute', ({ url, method, config }) => {
    if (!url.startsWith('/v1/') || method === 'HEAD') return;
    const operation = config?.operation;
    if (!operation) throw new TypeError(`The route ${url} is not documented`);
    routes.push([url, String(method).toLowerCase(), operation]);
  });
  server.get('/openapi.json', () => {
    const paths: Record<string, Record<string, object>> = {};
    for (const [url, method, operation] of routes)
      (paths[url.replace(/:(\w+)/g, '{$1}')] ??= {})[method] = describe(url, operation);
    return {
      openapi: '3.1.0',
      info: { title: 'Fleetwright', version: '1' },
      security: [{ kubernetesToken: [] }],
      components: { securitySchemes: { kubernetesToken: { type: 'http', scheme: 'bearer' } } },
      paths,
    };
  });
}
