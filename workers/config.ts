import { z } from 'zod';
import { readUserFile } from '../kube/files.ts';
import { isDnsLabel } from '../kube/objects.ts';
import { Problem } from '../kube/problem.ts';
import { labelSelectorSchema } from '../kube/selectors.ts';
import { validate } from '../kube/validation.ts';
import { parseYaml } from '../kube/yaml.ts';
import { FAMILIES } from './families/index.ts';
import type { Family } from './family.ts';

const INVALID = 'Invalid config';
const LISTEN = /^(?:\[(?<v6>[\da-fA-F:]+)\]|(?<host>[\w.-]*)):(?<port>\d{1,5})$/;

export const listenSchema = z
  .string()
  .refine((text) => Number(LISTEN.exec(text)?.groups?.port) <= 65_535, 'must be host:port, such as "127.0.0.1:8080"')
  .transform((text) => {
    const { v6, host, port } = LISTEN.exec(text)?.groups ?? {};
    return { host: v6 ?? (host || '0.0.0.0'), port: Number(port) };
  });

const apiSchema = z
  .strictObject({
    listen: listenSchema.prefault('127.0.0.1:8080'),
    tls: z.strictObject({ certFile: z.string(), keyFile: z.string() }).optional(),
    allowPlaintext: z.boolean().default(false),
    requestsPerSecond: z.int().min(1).default(200),
  })
  .refine(
    ({ listen, tls, allowPlaintext }) =>
      tls !== undefined || allowPlaintext || /^(localhost|::1|127(\.\d+){3})$/.test(listen.host),
    {
      error: 'callers send Kubernetes tokens, so off loopback set api.tls, or api.allowPlaintext behind a TLS proxy',
      when: ({ issues }) => issues.length === 0,
    },
  );

const commonSchema = z.strictObject(
  {
    namespace: z.string().refine(isDnsLabel, 'must be a namespace name').default('fleetwright'),
    clusterSelector: labelSelectorSchema.default({}),
    api: apiSchema.prefault({}),
    webUi: z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }).optional(),
  },
  { error: (issue) => (issue.code === 'invalid_type' ? 'must be a map of settings' : undefined) },
);

/** A bare `import:` is how people write an empty section. */
const sections = FAMILIES.map(({ section, configSchema }) => [
  section,
  z.preprocess((value) => value ?? {}, configSchema).optional(),
]);

export const configSchema = commonSchema.extend(Object.fromEntries(sections) as object);

export type ApiConfig = z.infer<typeof apiSchema>;

export interface EnabledFamily {
  family: Family;
  config: unknown;
}

export interface Config extends z.infer<typeof commonSchema> {
  families: EnabledFamily[];
}

export function parseConfig(document: unknown, source: string): Config {
  const { namespace, clusterSelector, api, webUi, ...rest } = validate(configSchema, document ?? {}, {
    reason: INVALID,
    source,
  });
  const families = FAMILIES.map((family) => ({
    family,
    config: (rest as Record<string, unknown>)[family.section],
  })).filter(({ config }) => config !== undefined);
  if (families.length > 0) return { namespace, clusterSelector, api, webUi, families };
  throw new Problem(INVALID, `${source} enables nothing`, {
    nextAction: `Add one of the sections ${FAMILIES.map(({ section }) => section).join(', ')}.`,
  });
}

export async function loadConfig(path: string): Promise<Config> {
  return parseConfig(parseYaml(await readUserFile(path), path), path);
}

/** For editors. It checks shapes and names; `doctor` checks the rest. */
export function configJsonSchema(): object {
  const nullable = FAMILIES.map(({ section, configSchema: schema }) => [section, schema.nullish()]);
  const schema = commonSchema.extend(Object.fromEntries(nullable) as object);
  return { title: 'Fleetwright config', ...z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) };
}
