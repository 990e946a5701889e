import * as decisions from '../../../activities/deployables/decisions.ts';
import { FAMILY } from '../../../activities/deployables/names.ts';
import { previewOf } from '../../../activities/deployables/preview.ts';
import { recordHistory } from '../../../activities/shared/history.ts';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { Problem } from '../../../kube/problem.ts';
import type { Status } from '../../../workflows/contract.ts';
import { idsOf } from '../../temporal/workflow-ids.ts';
import { connectFleet, connectHub, durationFlag, whoAmI } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { keyOfTarget, readTarget, runningContext } from '../deployable-session.ts';
import { LiveView } from '../live-view.ts';
import { previewText } from '../preview-text.ts';
import { statusDetails } from '../status-text.ts';
import { confirm, note, printable, printResult } from '../terminal.ts';

/** How long to look for the id of a removal that is expected to be held. */
const HOLD_NOTICE_MS = 20_000;

export interface DecisionOptions extends HubOptions, OutputOptions {
  retry?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout?: string;
}

export async function approve(target: string, revision: string, options: DecisionOptions): Promise<void> {
  const fleet = await connectFleet(await connectHub(options));
  const { hub, store } = fleet.dependencies;
  const by = await whoAmI(hub);
  let approved = revision;
  if (target.startsWith(`${FAMILY}:`)) {
    const key = keyOfTarget(target);
    approved = await (options.retry
      ? decisions.retry(store, key, revision)
      : decisions.approve(store, key, revision, by));
    await recordHistory(store, {
      target: `${FAMILY}:${key}`,
      action: 'approve',
      by,
      details: { revision, retry: options.retry },
    });
  } else {
    await fleet.request(target, { name: 'approve', payload: { revision } }, by);
  }
  printResult(options, { id: target, approved }, () => printable(`Approved ${approved}`));
}

export async function rollback(target: string, revision: string | undefined, options: DecisionOptions): Promise<void> {
  const key = keyOfTarget(target);
  const { hub, store } = (await connectFleet(await connectHub(options))).dependencies;
  const { from, to } = await decisions.rollBack(store, key, revision, await whoAmI(hub));
  printResult(options, { id: target, from, to }, () => `Barred revision ${from}; returning to ${to}`);
}

export async function remove(target: string, options: DecisionOptions): Promise<void> {
  const timeoutMs = durationFlag('--timeout', options.timeout ?? '');
  const hub = await connectHub(options);
  const [fleet, live] = await Promise.all([connectFleet(hub), readTarget(hub, target)]);
  const extent = await previewOf(await runningContext(fleet), live, (reference) => hub.get(reference), true);
  for (const line of previewText(extent).split('\n')) note(line);
  if (!options.yes) {
    if (!process.stdin.isTTY)
      throw new Problem(INVALID_REQUEST, 'there is no terminal to ask on', { nextAction: 'Add --yes to delete it.' });
    if (!(await confirm(`Delete ${target}?`))) {
      note('Nothing was changed.');
      process.exitCode = 1;
      return;
    }
  }

  await hub.delete(live);
  let status: Status | undefined;
  if (options.wait ?? extent.removals.needsApproval) {
    const view = new LiveView();
    const isOver = ({ health, phase, facts }: Status): boolean =>
      health === 'Finished' || health === 'Paused' || (phase === 'RemovalHeld' && !facts?.revision);
    const waitMs = options.wait ? timeoutMs : HOLD_NOTICE_MS;
    status = await fleet.waitFor(idsOf(target)[0] ?? target, isOver, waitMs, ({ phase, step }) =>
      view.show(`${phase}: ${step}`),
    );
    view.clear();
    if (options.wait && status?.health !== 'Finished') process.exitCode = 1;
  }
  printResult(options, { ...extent, status }, () => (status ? statusDetails(status) : `Deleting ${target}`));
}
