import { z } from 'zod';
import { fromBase64, toBase64 } from './objects.ts';
import { Problem } from './problem.ts';
import type { Endpoint } from './transport.ts';
import { validate } from './validation.ts';
import { parseYaml, toYamlStream } from './yaml.ts';

const INVALID = 'Invalid kubeconfig';
const text = z.string().nullish();
const name = z.union([z.string(), z.number()]).transform(String);

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'token-file': text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  exec: z.looseObject({ command: z.string() }).nullish(),
  'auth-provider': z.looseObject({}).nullish(),
});

const kubeconfigSchema = z.object(
  {
    'current-context': name.nullish(),
    clusters: z.array(z.object({ name, cluster: clusterSchema })).nullish(),
    users: z.array(z.object({ name, user: userSchema.nullish() })).nullish(),
    contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name.nullish() }) })).nullish(),
  },
  'is not a kubeconfig',
);

export type Kubeconfig = z.infer<typeof kubeconfigSchema>;

export interface KubeconfigContext {
  cluster: z.infer<typeof clusterSchema>;
  user: z.infer<typeof userSchema>;
}

export function parseKubeconfig(content: string, source: string): Kubeconfig {
  return validate(kubeconfigSchema, parseYaml(content, source) ?? {}, { reason: INVALID, source });
}

/** The cluster and user of the named context, else of the current or only one. */
export function selectContext(config: Kubeconfig, source: string, contextName?: string): KubeconfigContext {
  const contexts = config.contexts ?? [];
  const wanted = contextName ?? (config['current-context'] || (contexts.length === 1 ? contexts[0]?.name : undefined));
  const context = contexts.find((entry) => entry.name === wanted)?.context;
  if (!context) {
    const known = contexts.slice(0, 10).map((entry) => entry.name);
    const fault = wanted ? `has no context "${wanted}"` : 'has no current context';
    throw new Problem(INVALID, `${source} ${fault}${known.length > 0 ? ` (it has: ${known.join(', ')})` : ''}`);
  }
  const cluster = config.clusters?.find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw new Problem(INVALID, `${source} has no cluster "${context.cluster}"`);
  return { cluster, user: config.users?.find((entry) => entry.name === context.user)?.user ?? {} };
}

export function checkServerUrl(server: string | null | undefined, source: string): string {
  const url = URL.parse(server?.trim() ?? '');
  if (url?.protocol !== 'https:' || url.username || url.password || url.search) {
    throw new Problem(INVALID, `${source}: the server must be an https:// URL without a user name or query`);
  }
  return url.href.replace(/\/$/, '');
}

/** What a context holds inline. */
export function inlineParts({ cluster, user }: KubeconfigContext): Omit<Endpoint, 'server'> {
  const decoded = (data: string | null | undefined): string | undefined => (data ? fromBase64(data) : undefined);
  return {
    ca: decoded(cluster['certificate-authority-data']),
    tlsServerName: cluster['tls-server-name'] ?? undefined,
    skipTlsVerify: cluster['insecure-skip-tls-verify'] ?? undefined,
    token: user.token?.trim() || undefined,
    cert: decoded(user['client-certificate-data']),
    key: decoded(user['client-key-data']),
  };
}

const NOT_INLINE = [
  'exec',
  'auth-provider',
  'tokenFile',
  'token-file',
  'client-certificate',
  'client-key',
  'certificate-authority',
  'proxy-url',
  'as',
] as const;

/** Reads a kubeconfig that someone else wrote. It never runs a command, reads a file or follows a proxy. */
export function endpointFromUntrusted(content: string, source: string): Endpoint {
  const context = selectContext(parseKubeconfig(content, source), source);
  const fields = { ...context.cluster, ...context.user };
  const refused = NOT_INLINE.filter((field) => fields[field]);
  if (refused.length > 0) {
    throw new Problem(INVALID, `${source} uses ${refused.join(', ')}; only inline credentials are accepted`, {
      nextAction:
        'Use an inline token or key pair. `fleetwright import` makes one from a kubeconfig with plugins or files.',
    });
  }
  const endpoint = { server: checkServerUrl(context.cluster.server, source), ...inlineParts(context) };
  if (!endpoint.token && !(endpoint.cert && endpoint.key)) {
    throw new Problem(INVALID, `${source} has neither a token nor a client certificate with its key`);
  }
  return endpoint;
}

export function renderKubeconfig(endpoint: Endpoint & { caFile?: string }, clusterName = 'default-cluster'): string {
  const encoded = (pem: string | undefined): string | undefined => pem && toBase64(pem);
  const cluster = {
    server: endpoint.server,
    'certificate-authority': endpoint.caFile,
    'certificate-authority-data': encoded(endpoint.ca),
    'tls-server-name': endpoint.tlsServerName,
    'insecure-skip-tls-verify': endpoint.skipTlsVerify,
    'proxy-url': endpoint.proxyUrl,
  };
  const user = {
    token: endpoint.token,
    'client-certificate-data': encoded(endpoint.cert),
    'client-key-data': encoded(endpoint.key),
  };
  return toYamlStream([
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: clusterName, cluster }],
      users: [{ name: 'default-auth', user }],
      contexts: [{ name: 'default-context', context: { cluster: clusterName, user: 'default-auth' } }],
      'current-context': 'default-context',
    },
  ]);
}
