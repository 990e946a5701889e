import { join } from 'node:path';
import { Problem } from '../kube/problem.ts';
import { SEARCH_ATTRIBUTES } from '../starters/temporal/search-attributes.ts';
import { freePort, LOOPBACK, retryingPortClashes, startServer, type ServerProcess } from './server-process.ts';

const SQLITE_PRAGMAS = ['journal_mode=wal', 'synchronous=normal'];

const DYNAMIC_CONFIG = {
  // The development server otherwise reads its database again for every row of a listing.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  // One machine needs one partition, and can hand a new activity straight back to the worker that asked for it.
  'system.enableActivityEagerExecution': true,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

export interface TemporalOptions {
  binary: string;
  /** Holds the database and the log. */
  directory: string;
  namespace?: string;
  /** Leaves the search attributes out of a new namespace, as an external server would. */
  isBare?: boolean;
  /** 0 or omitted picks a free one. */
  port?: number;
  uiPort?: number;
}

export interface TemporalServer extends ServerProcess {
  address: string;
  uiUrl: string;
}

async function claimPort(wanted: number | undefined): Promise<number> {
  return freePort(wanted).catch(() => {
    throw new Problem('Port in use', `port ${wanted ?? 0} is taken, so the embedded Temporal cannot start`, {
      nextAction:
        'Set TEMPORAL_ADDRESS to use a Temporal that is already running, or pass --temporal-port and --ui-port.',
    });
  });
}

/** Temporal's development server with its Web UI, on loopback and a SQLite file. */
export function startTemporal({
  binary,
  directory,
  namespace = 'default',
  isBare,
  ...wanted
}: TemporalOptions): Promise<TemporalServer> {
  return retryingPortClashes(async () => {
    const [port, uiPort, httpPort] = await Promise.all([wanted.port, wanted.uiPort, 0].map(claimPort));
    const server = await startServer({
      binary,
      args: [
        ...[
          'server',
          'start-dev',
          `--ip=${LOOPBACK}`,
          `--port=${port}`,
          `--ui-port=${uiPort}`,
          `--http-port=${httpPort}`,
        ],
        ...[`--namespace=${namespace}`, `--db-filename=${join(directory, 'temporal.db')}`, '--log-level=error'],
        ...(isBare ? [] : SEARCH_ATTRIBUTES).map(([name, type]) => `--search-attribute=${name}=${type}`),
        ...SQLITE_PRAGMAS.map((pragma) => `--sqlite-pragma=${pragma}`),
        ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => `--dynamic-config-value=${key}=${value}`),
      ],
      env: { GOGC: '400' },
      logFile: join(directory, 'temporal.log'),
      stopsGently: true,
      isReady: async () =>
        (await fetch(`http://${LOOPBACK}:${httpPort}/api/v1/namespaces/${encodeURIComponent(namespace)}`)).ok,
    });
    return { ...server, address: `${LOOPBACK}:${port}`, uiUrl: `http://${LOOPBACK}:${uiPort}` };
  });
}
