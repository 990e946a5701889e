import PQueue from 'p-queue';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { openKubeconfig, type OpenKubeconfig } from '../../../kube/local-kubeconfig.ts';
import { Problem } from '../../../kube/problem.ts';
import { validate } from '../../../kube/validation.ts';
import { toYamlStream } from '../../../kube/yaml.ts';
import { manifestsOf, registerCluster, type RegistrationResult } from '../../operations/register-cluster.ts';
import { clusterEntrySchema, readClusterList, type ClusterEntry } from '../cluster-list.ts';
import { connectFleet, connectHub, durationFlag } from '../connect.ts';
import type { OutputOptions } from '../definitions/options.ts';
import { describeError } from '../errors.ts';
import { awaitImports } from '../import-progress.ts';
import { LiveView } from '../live-view.ts';
import { note, printResult, progressBar, table } from '../terminal.ts';

const CONCURRENCY = 16;
const PRINT_TIMEOUT_MS = 30_000;

export interface ImportOptions extends OutputOptions {
  kubeconfig?: string;
  hubContext?: string;
  clusterKubeconfig?: string;
  context?: string;
  label?: string[];
  file?: string;
  print?: 'all' | 'crds';
  reimport?: boolean;
  wait?: boolean;
  timeout: string;
}

interface Result {
  name: string;
  result: RegistrationResult | 'imported' | 'failed';
  message?: string;
}

const misuse = (message: string): Problem =>
  new Problem(INVALID_REQUEST, message, { nextAction: 'See fleetwright import --help.' });

async function entriesOf(name: string | undefined, options: ImportOptions): Promise<ClusterEntry[]> {
  if ((name === undefined) === (options.file === undefined)) throw misuse('give either a cluster name or --file');
  if (options.context && !options.clusterKubeconfig)
    throw misuse("--context needs --cluster-kubeconfig; the hub's is --hub-context");
  const pairs = (options.label ?? []).map((label) => {
    if (!label.includes('=')) throw misuse(`--label ${label} is not key=value`);
    return [label.slice(0, label.indexOf('=')), label.slice(label.indexOf('=') + 1)] as const;
  });
  const entries = options.file
    ? await readClusterList(options.file)
    : [{ name, kubeconfig: options.clusterKubeconfig, context: options.context, labels: {} }];
  return entries.map((entry) =>
    validate(
      clusterEntrySchema,
      { ...entry, labels: { ...Object.fromEntries(pairs), ...entry.labels } },
      { reason: INVALID_REQUEST, source: 'options' },
    ),
  );
}

/** Runs the user's plugins and reads their files here, because the hub never will. */
async function inlineKubeconfig(
  kubeconfig: OpenKubeconfig,
  { context, kubeconfig: path = '' }: ClusterEntry,
): Promise<string> {
  const endpoint = await kubeconfig.resolve(context);
  if (endpoint.proxyUrl ?? endpoint.impersonate) {
    throw new Problem(
      'Invalid kubeconfig',
      `${path} reaches the cluster through a proxy or as another user, which the hub will not do`,
      {
        nextAction: 'Use a direct context, or --print and apply the manifests yourself.',
      },
    );
  }
  return renderKubeconfig(endpoint);
}

async function registerAll(
  hub: KubeClient,
  entries: ClusterEntry[],
  { file, reimport }: ImportOptions,
  view: LiveView,
): Promise<Result[]> {
  const opened = new Map<string, Promise<OpenKubeconfig>>();
  const open = (path: string): Promise<OpenKubeconfig> =>
    opened.get(path) ?? (opened.set(path, openKubeconfig([path])).get(path) as Promise<OpenKubeconfig>);
  let done = 0;
  const register = async (entry: ClusterEntry): Promise<Result> => {
    const { name, labels } = entry;
    try {
      const kubeconfig = entry.kubeconfig && (await inlineKubeconfig(await open(entry.kubeconfig), entry));
      return { name, result: await registerCluster(hub, { name, labels: labels ?? undefined, kubeconfig, reimport }) };
    } catch (error) {
      if (!file) throw error;
      return { name, result: 'failed', message: describeError(error) };
    } finally {
      done++;
      if (file && (process.stderr.isTTY || done === entries.length))
        view.show(`Registered ${progressBar(done, entries.length)}`);
    }
  };
  return new PQueue({ concurrency: CONCURRENCY }).addAll(entries.map((entry) => () => register(entry)));
}

async function printManifests(hub: KubeClient, name: string, part: 'all' | 'crds'): Promise<void> {
  const { crds, objects } = await manifestsOf(hub, name, PRINT_TIMEOUT_MS);
  process.stdout.write(toYamlStream(part === 'crds' ? crds : [...crds, ...objects]));
  if (part === 'all') {
    note('These manifests hold a bootstrap token; keep them private.');
    note(
      'On a new cluster, run `kubectl apply -f` on them twice: the Klusterlet is accepted once its CRD is in place.',
    );
  }
}

export async function importClusters(name: string | undefined, options: ImportOptions): Promise<void> {
  const timeoutMs = durationFlag('--timeout', options.timeout);
  const entries = await entriesOf(name, options);
  const hub = await connectHub({ kubeconfig: options.kubeconfig, context: options.hubContext });
  const fleet = options.wait ? await connectFleet(hub) : undefined;
  const view = new LiveView();
  const results = await registerAll(hub, entries, options, view);
  if (options.print) return printManifests(hub, name ?? '', options.print);

  const started = results.filter(({ result }) => result === 'registered');
  if (fleet) {
    const unfinished = await awaitImports(
      fleet,
      started.map((item) => item.name),
      timeoutMs,
      view,
    );
    for (const item of started)
      Object.assign(item, {
        result: unfinished.has(item.name) ? 'failed' : 'imported',
        message: unfinished.get(item.name),
      });
  }
  view.clear();
  printResult(options, { items: results }, () =>
    table([['CLUSTER', 'RESULT', ''], ...results.map((item) => [item.name, item.result, item.message])]),
  );
  if (!fleet && started.length > 0 && !options.output)
    note(`Follow it with: fleetwright status ${name ?? '--family import'}`);
  if (results.some(({ result }) => result === 'failed')) process.exitCode = 1;
}
