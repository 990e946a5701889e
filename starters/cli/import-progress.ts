import { setTimeout as sleep } from 'node:timers/promises';
import { FAMILY, IMMEDIATE_IMPORT_ANNOTATION } from '../../activities/import/names.ts';
import { IMPORT_CONDITION } from '../../activities/import/progress.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { isTrue } from '../../kube/conditions.ts';
import { Watch } from '../../kube/watch.ts';
import type { Status } from '../../workflows/contract.ts';
import type { Fleet } from '../operations/fleet.ts';
import { listAll, statusOf } from '../operations/statuses.ts';
import type { LiveView } from './live-view.ts';
import { progressBar } from './terminal.ts';

const POLL_MS = 250;
/** A cluster that has been stuck, or without a workflow, for this long is not worth the rest of the timeout. */
const GIVE_UP_MS = 20_000;
const MAX_LINES = 8;
const MAX_EXPLAINED = 50;

function summarise(statuses: (Status | undefined)[]): string[] {
  const counts = new Map<string, number>();
  for (const status of statuses) {
    const text = status ? [status.step, status.cause].filter(Boolean).join(': ') : 'Waiting for its workflow to start';
    counts.set(text, (counts.get(text) ?? 0) + 1);
  }
  return [...counts].slice(0, MAX_LINES).map(([text, count]) => `  ${count} × ${text}`);
}

async function explain({ temporal }: Fleet, summary: Status | undefined, inFull: boolean): Promise<string> {
  if (!summary)
    return 'no workflow has started; check that `fleetwright run` is running and that clusterSelector selects it';
  const { step, cause, message } = (inFull && (await statusOf(temporal, summary.id))) || summary;
  return `${[cause ?? step, message].filter(Boolean).join(': ')} (Fleetwright keeps trying)`;
}

/** Waits for imports. Returns, for each cluster that did not finish, why. */
export async function awaitImports(
  fleet: Fleet,
  names: string[],
  timeoutMs: number,
  view: LiveView,
): Promise<Map<string, string>> {
  const pending = new Set(names);
  const watching = new AbortController();
  const only = names.length === 1 ? names[0] : undefined;
  const watch = new Watch(
    fleet.dependencies.hub,
    ManagedCluster,
    { signal: watching.signal, fieldSelector: only && `metadata.name=${only}` },
    {
      changed(cluster) {
        const { name, annotations } = cluster.metadata;
        if (isTrue(cluster, IMPORT_CONDITION) && annotations?.[IMMEDIATE_IMPORT_ANNOTATION] !== '')
          pending.delete(name);
      },
      deleted: () => undefined,
    },
  );
  void watch.synced;

  let byCluster = new Map<string | undefined, Status>();
  for (
    let deadline = Date.now() + timeoutMs, lastHopeAt = Date.now();
    Date.now() < Math.min(deadline, lastHopeAt + GIVE_UP_MS);
  ) {
    const listedAt = Date.now();
    byCluster = new Map(
      (await listAll(fleet.temporal, { family: FAMILY, cluster: only })).map((status) => [status.cluster, status]),
    );
    if (pending.size === 0) break;
    const statuses = [...pending].map((name) => byCluster.get(name));
    if (statuses.some((status) => status?.health === 'Progressing')) lastHopeAt = Date.now();
    view.show(
      [`Imported ${progressBar(names.length - pending.size, names.length)}`, ...summarise(statuses)].join('\n'),
    );
    await sleep(Math.max(POLL_MS, 4 * (Date.now() - listedAt)));
  }
  watching.abort();
  const reasons = [...pending].map(
    async (name, index) => [name, await explain(fleet, byCluster.get(name), index < MAX_EXPLAINED)] as const,
  );
  return new Map(await Promise.all(reasons));
}
