import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import PQueue from 'p-queue';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { validate } from '../../../kube/validation.ts';
import { isWorkflowId, type Status } from '../../../workflows/contract.ts';
import { clustersMatching } from '../../operations/selection.ts';
import { filterSchema, listAll, statusesOf, statusOf, type Filter } from '../../operations/statuses.ts';
import { connectTemporal, temporalFromEnvironment } from '../../temporal/connection.ts';
import type { HubOptions } from '../definitions/options.ts';
import { EXIT_PROGRESSING, EXIT_STUCK, fleetProgress, statusDetails, statusTable } from '../status-text.ts';
import { print, printResult } from '../terminal.ts';

const WATCH_INTERVAL_MS = 1000;
const MAX_WIDE_QUERIES = 200;

export interface StatusOptions extends HubOptions, Filter {
  output?: 'json' | 'yaml' | 'wide';
  selector?: string;
  watch?: boolean;
  exitCode?: boolean;
}

/** Listings lack the message and the blocking object, so those that are not ready are asked for them. */
async function widened(temporal: Client, statuses: Status[]): Promise<Status[]> {
  const asked = new Set(statuses.filter(({ health }) => health !== 'Ready').slice(0, MAX_WIDE_QUERIES));
  return new PQueue({ concurrency: 16 }).addAll(
    statuses.map(
      (status) => async () => (asked.has(status) ? ((await statusOf(temporal, status.id)) ?? status) : status),
    ),
  );
}

/** Asks only Temporal unless there is a selector, so it still answers when the hub is what is broken. */
async function reader(target: string | undefined, options: StatusOptions): Promise<() => Promise<Status[]>> {
  const { family, health, phase, cause, selector } = options;
  const filter = validate(
    filterSchema,
    { family, health, phase, cause },
    { reason: INVALID_REQUEST, source: 'options' },
  );
  const temporal = await connectTemporal(temporalFromEnvironment());
  if (target !== undefined) return () => statusesOf(temporal, target);
  const hub = selector === undefined ? undefined : await (await import('../connect.ts')).connectHub(options);
  return async () => {
    const [all, clusters] = await Promise.all([
      listAll(temporal, filter),
      hub && clustersMatching(hub, selector ?? ''),
    ]);
    const selected = clusters ? all.filter(({ cluster }) => clusters.has(cluster ?? '')) : all;
    return options.output === 'wide' ? widened(temporal, selected) : selected;
  };
}

function exitCodeOf(statuses: Status[]): number {
  if (statuses.some(({ health }) => health === 'Stuck')) return EXIT_STUCK;
  return statuses.some(({ health }) => health === 'Progressing') ? EXIT_PROGRESSING : 0;
}

/** On a terminal, bars that are redrawn. Piped, a line for each workflow that changed. */
async function watch(read: () => Promise<Status[]>, { output, exitCode }: StatusOptions): Promise<Status[]> {
  const { LiveView } = await import('../live-view.ts');
  const view = process.stdout.isTTY && (output ?? 'wide') === 'wide' ? new LiveView(process.stdout) : undefined;
  const printed = new Map<string, string>();
  for (;;) {
    const [startedAt, isFirst] = [Date.now(), printed.size === 0];
    const statuses = await read();
    view?.show(fleetProgress(statuses, (process.stdout.rows || 24) - 2));
    const changed = statuses.filter(({ id, health, phase, step, cause }) => {
      const state = [health, phase, step, cause].join();
      return printed.get(id) !== state && printed.set(id, state);
    });
    if (!view && changed.length > 0) {
      if (output === 'json') for (const status of changed) print(JSON.stringify(status));
      else if (output === 'yaml') printResult({ output }, changed, String);
      else print(statusTable(changed, { withHeader: isFirst }));
    }
    if (exitCode && !statuses.some(({ health }) => health === 'Progressing')) return statuses;
    await sleep(Math.max(WATCH_INTERVAL_MS, 3 * (Date.now() - startedAt)));
  }
}

export async function status(target: string | undefined, options: StatusOptions): Promise<void> {
  const read = await reader(target, options);
  const items = await (options.watch ? watch(read, options) : read());
  if (options.exitCode) process.exitCode = exitCodeOf(items);
  if (options.watch) return;
  if (target !== undefined)
    printResult(options, isWorkflowId(target) ? items[0] : { items }, () => items.map(statusDetails).join('\n\n'));
  else
    printResult(options, { items }, () =>
      items.length > 0 ? statusTable(items, { isWide: options.output === 'wide' }) : 'No workflows found.',
    );
}
