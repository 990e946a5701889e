import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeChanges } from '../../../kube/diff.ts';
import { DryRun, type PretendedChange } from '../../../kube/dry-run.ts';
import { describeObject, hashOf } from '../../../kube/objects.ts';
import { Transport } from '../../../kube/transport.ts';
import { findBinaries } from '../../../sandbox/binaries/find.ts';
import { startTemporal } from '../../../sandbox/temporal.ts';
import { loadConfig } from '../../../workers/config.ts';
import { createLogger } from '../../../workers/log.ts';
import { startService } from '../../../workers/service.ts';
import type { Status } from '../../../workflows/contract.ts';
import type { Fleet } from '../../operations/fleet.ts';
import { listAll } from '../../operations/statuses.ts';
import { connectHub } from '../connect.ts';
import { untilInterrupted } from '../lifetime.ts';
import { statusTable } from '../status-text.ts';
import { note, printable, printResult } from '../terminal.ts';
import type { RunOptions } from './run.ts';

const QUIET_MS = 3000;

interface Change {
  server: string;
  action: 'create' | 'update' | 'delete';
  object: string;
  fields: string[];
}

function describe({ server, before, after }: PretendedChange): Change[] {
  const object = after ?? before;
  if (!object || object.type === 'fleetwright.io/state') return [];
  if (!before || !after)
    return [{ server, action: after ? 'create' : 'delete', object: describeObject(object), fields: [] }];
  const fields = [
    ...describeChanges(before, after),
    ...(hashOf(before.status) === hashOf(after.status) ? [] : ['~ status']),
  ];
  return fields.length > 0 ? [{ server, action: 'update', object: describeObject(object), fields }] : [];
}

async function untilSettled(fleet: Fleet, dryRun: DryRun, watching: Promise<void>): Promise<Status[]> {
  await watching;
  for (const startedAt = Date.now(); ;) {
    await sleep(500);
    if (Date.now() - Math.max(startedAt, dryRun.lastChangeAt) < QUIET_MS) continue;
    const statuses = await listAll(fleet.temporal);
    if (statuses.every(({ phase }) => phase !== 'Starting')) return statuses;
  }
}

function report(changes: Change[], workflows: Status[]): string {
  const servers = [...new Set(changes.map(({ server }) => server))];
  const lines = servers.flatMap((server) => [
    `On ${server}:`,
    ...changes
      .filter((change) => change.server === server)
      .flatMap(({ action, object, fields }) => [`  ${action} ${object}`, ...fields.map((field) => `      ${field}`)]),
    '',
  ]);
  const count = (action: string): number => changes.filter((change) => change.action === action).length;
  const unready = workflows.filter(({ health }) => health !== 'Ready');
  return [
    ...lines.map(printable),
    ...(unready.length > 0
      ? [
          'These would stop here, until something outside Fleetwright happens:',
          statusTable(unready, { withAge: false }),
          '',
        ]
      : []),
    `Would create ${count('create')}, update ${count('update')} and delete ${count('delete')} objects. Nothing was written.`,
  ].join('\n');
}

/** Runs the real workflows on a throwaway Temporal, with every write pretended, until they have nothing more to do. */
export async function dryRun(options: RunOptions): Promise<void> {
  const config = await loadConfig(options.config);
  const pretence = new DryRun();
  Transport.interceptor = pretence.intercept;
  const hub = await connectHub(options);

  const wasInterrupted = await untilInterrupted(async ({ cleanups }) => {
    const directory = await mkdtemp(join(tmpdir(), 'fleetwright-dry-run-'));
    cleanups.push(() => rm(directory, { recursive: true, force: true }));
    const server = await startTemporal({ binary: (await findBinaries(['temporal'], note)).temporal, directory });
    cleanups.push(server.stop);
    note('Working out what would change…');
    const temporal = { namespace: 'default', connectionOptions: { address: server.address } };
    const { fleet, failed, watching } = await startService(
      { config, hub, temporal, roles: ['watcher', 'worker'], log: createLogger('warn') },
      cleanups,
    );

    const workflows = await Promise.race([untilSettled(fleet, pretence, watching), failed, server.crashed]);
    const changes = pretence.changes.flatMap(describe);
    printResult(options, { changes, workflows }, () => report(changes, workflows));
  });
  if (wasInterrupted) process.exitCode = 130;
}
