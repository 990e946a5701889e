import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { readUserFile } from './files.ts';
import {
  checkServerUrl,
  inlineParts,
  parseKubeconfig,
  selectContext,
  type Kubeconfig,
  type KubeconfigContext,
} from './kubeconfig.ts';
import { hashOf, type StringMap } from './objects.ts';
import { Problem } from './problem.ts';
import type { Endpoint } from './transport.ts';

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

export const POD_CREDENTIALS_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Paths in a kubeconfig are relative to the file that holds them. */
async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const config = parseKubeconfig(await readUserFile(path), path);
  const anchor = (file: string | null | undefined): string | undefined =>
    file ? resolve(dirname(path), file) : undefined;
  for (const { cluster } of config.clusters ?? [])
    cluster['certificate-authority'] = anchor(cluster['certificate-authority']);
  for (const { user } of config.users ?? []) {
    if (!user) continue;
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const) user[field] = anchor(user[field]);
    if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(path), user.exec.command);
  }
  return config;
}

/** Loaded only for plugins, because importing the library takes longer than most commands do. */
async function runPlugin({ cluster, user }: KubeconfigContext, source: string): Promise<Omit<Endpoint, 'server'>> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const { apiVersion, env, provideClusterInfo } = (user.exec ?? {}) as Record<string, unknown>;
  const spec = { interactive: false, ...(provideClusterInfo === true && { cluster }) };
  const execInfo = {
    name: 'KUBERNETES_EXEC_INFO',
    value: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: cluster.server ?? '', skipTLSVerify: false },
    {
      // The library caches tokens by user name across kubeconfigs, and many files call their user "admin".
      name: hashOf([cluster, user]),
      exec: user.exec && { ...user.exec, env: [...((env ?? []) as unknown[]), execInfo] },
      authProvider: user['auth-provider'],
    },
  );
  const options: RequestOptions = {};
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    const said =
      error instanceof SyntaxError ? 'its output is not JSON' : (error as Error).message.trim().slice(0, 300);
    throw new Problem(
      'Credential plugin failed',
      `${source}: ${user.exec?.command ?? 'auth-provider'} failed: ${said}`,
    );
  }
  const token = (options.headers as StringMap | undefined)?.Authorization?.replace(/^Bearer /, '');
  return { ...(token && { token }), ...(options.cert && { cert: options.cert as string, key: options.key as string }) };
}

async function inClusterEndpoint(host: string): Promise<Endpoint> {
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT ?? '443'}`,
    ca: await readUserFile(join(POD_CREDENTIALS_DIR, 'ca.crt')),
    token: await readUserFile(join(POD_CREDENTIALS_DIR, 'token')),
  };
}

function kubeconfigPaths({ kubeconfig }: KubeconfigChoice): string[] {
  if (kubeconfig) return [kubeconfig];
  return (process.env.KUBECONFIG || join(homedir(), '.kube', 'config'))
    .split(delimiter)
    .filter((path) => existsSync(path));
}

async function resolveContext(context: KubeconfigContext, source: string): Promise<Endpoint> {
  const { cluster, user } = context;
  const inline = inlineParts(context);
  const file = async (path: string | null | undefined): Promise<string | undefined> =>
    path ? readUserFile(path) : undefined;
  return {
    ...inline,
    server: checkServerUrl(cluster.server, source),
    proxyUrl: cluster['proxy-url'] ?? undefined,
    impersonate: user.as ?? undefined,
    ca: inline.ca ?? (await file(cluster['certificate-authority'])),
    cert: inline.cert ?? (await file(user['client-certificate'])),
    key: inline.key ?? (await file(user['client-key'])),
    token: (await file(user.tokenFile))?.trim() ?? inline.token,
    ...((user.exec ?? user['auth-provider']) && (await runPlugin(context, source))),
  };
}

export interface OpenKubeconfig {
  currentContext?: string;
  serverOf(context?: string): string;
  /** These are the user's own files, so their plugins run and their paths are read. */
  resolve(context?: string): Promise<Endpoint>;
}

/** Merges kubeconfig files as kubectl does: the first to name a thing wins. */
export async function openKubeconfig(paths: string[]): Promise<OpenKubeconfig> {
  const source = paths.join(delimiter);
  const files = await Promise.all(paths.map(readKubeconfig));
  const currentContext = files.map((file) => file['current-context']).find(Boolean) ?? undefined;
  const merged = {
    'current-context': currentContext,
    clusters: files.flatMap((file) => file.clusters ?? []),
    users: files.flatMap((file) => file.users ?? []),
    contexts: files.flatMap((file) => file.contexts ?? []),
  };
  return {
    currentContext,
    serverOf: (context) => selectContext(merged, source, context).cluster.server ?? '',
    resolve: async (context) => resolveContext(selectContext(merged, source, context), source),
  };
}

/**
 * Finds a cluster as kubectl does: the named file, else KUBECONFIG, else ~/.kube/config, else the pod's own account.
 * The choice is made once: a later `kubectl config use-context` must not turn a running process on another cluster.
 */
export async function findCluster(choice: KubeconfigChoice): Promise<() => Promise<Endpoint>> {
  const paths = kubeconfigPaths(choice);
  const podHost = process.env.KUBERNETES_SERVICE_HOST;
  if (paths.length === 0) {
    if (podHost) return () => inClusterEndpoint(podHost);
    throw new Problem('No kubeconfig', 'found no kubeconfig', { nextAction: 'Pass --kubeconfig or set KUBECONFIG.' });
  }
  const first = await openKubeconfig(paths);
  const context = choice.context ?? first.currentContext;
  const server = first.serverOf(context);
  return async () => {
    const latest = await openKubeconfig(paths);
    if (latest.serverOf(context) === server) return latest.resolve(context);
    throw new Problem('Kubeconfig changed', `${paths.join(delimiter)} now names another server`, {
      nextAction: 'Restart Fleetwright.',
    });
  };
}
