import PQueue from 'p-queue';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { Problem } from '../../../kube/problem.ts';
import { some } from '../../../kube/text.ts';
import { isWorkflowId, type SignalledRequest } from '../../../workflows/contract.ts';
import type { Fleet, Receipt } from '../../operations/fleet.ts';
import { clustersMatching } from '../../operations/selection.ts';
import { NOT_FOUND, statusesOf } from '../../operations/statuses.ts';
import { connectFleet, connectHub, durationFlag, whoAmI } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { describeError } from '../errors.ts';
import { statusDetails } from '../status-text.ts';
import { confirm, note, printable, printResult } from '../terminal.ts';

const RESUME_CONFIRMATION_MS = 2000;
const CONCURRENCY = 32;
const MAX_NAMED = 20;

export interface RequestOptions extends HubOptions, OutputOptions {
  selector?: string;
  family?: string;
  reason?: string;
  until?: string;
  force?: boolean;
  purge?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout?: string;
}

interface Scope {
  fleet: Fleet;
  targets: string[];
}

const inParallel = <T>(targets: string[], run: (target: string) => Promise<T>): Promise<T[]> =>
  new PQueue({ concurrency: CONCURRENCY }).addAll(targets.map((target) => () => run(target)));

const named = (items: string[]): string => some(items, MAX_NAMED);

async function scopeOf(target: string | undefined, options: RequestOptions): Promise<Scope> {
  const { selector, family } = options;
  if ((target === undefined) === (selector === undefined))
    throw new Problem(INVALID_REQUEST, 'give either a target or --selector');
  const fleet = await connectFleet(await connectHub(options));
  const names = target === undefined ? [...(await clustersMatching(fleet.dependencies.hub, selector ?? ''))] : [target];
  if (names.length === 0) throw new Problem(NOT_FOUND, `no cluster matches ${selector ?? ''}`);
  if (target === undefined) note(`${selector ?? ''} matches ${names.length}: ${named(names)}`);
  return { fleet, targets: names.map((name) => (family && !isWorkflowId(name) ? `${family}:${name}` : name)) };
}

/** One target's failure is reported and does not stop the others. */
async function forEach(
  { targets }: Scope,
  run: (target: string) => Promise<Receipt>,
): Promise<Receipt & { targets: string[] }> {
  const receipts = await inParallel(targets, (target) =>
    run(target).catch((error: unknown) => {
      if (targets.length === 1) throw error;
      note(`${target}: ${describeError(error)}`);
      process.exitCode = 1;
    }),
  );
  return {
    targets: targets.filter((_, index) => receipts[index]),
    workflows: receipts.flatMap((receipt) => receipt?.workflows ?? []),
    confirmed: receipts.some((receipt) => receipt?.confirmed !== undefined)
      ? receipts.every((receipt) => receipt?.confirmed !== false)
      : undefined,
  };
}

async function send(scope: Scope, request: SignalledRequest): ReturnType<typeof forEach> {
  const by = await whoAmI(scope.fleet.dependencies.hub);
  return forEach(scope, (target) => scope.fleet.request(target, request, by));
}

function printReceipt(
  options: OutputOptions,
  { targets, ...receipt }: Receipt & { targets: string[] },
  done: string,
): void {
  printResult(options, receipt, () => printable(`${done} ${named(receipt.workflows) || named(targets) || 'nothing'}`));
}

export async function pause(target: string | undefined, options: RequestOptions): Promise<void> {
  const { reason, until: when } = options;
  const until =
    when === undefined || when.includes('-')
      ? when
      : new Date(Date.now() + durationFlag('--until', when)).toISOString();
  const receipt = await send(await scopeOf(target, options), { name: 'pause', payload: { reason, until } });
  printReceipt(options, receipt, 'Paused');
  if (receipt.confirmed === false)
    note('The pause is stored, but not yet confirmed: a step that was under way may still finish.');
}

export async function resume(target: string | undefined, options: RequestOptions): Promise<void> {
  const scope = await scopeOf(target, options);
  const receipt = await send(scope, { name: 'resume' });
  printReceipt(options, receipt, 'Resumed');
  await inParallel(receipt.workflows, async (id) => {
    // A workflow can be under its own pause and its cluster's at once.
    const status = await scope.fleet.waitFor(
      id,
      ({ health, running }) => health !== 'Paused' || running !== undefined,
      RESUME_CONFIRMATION_MS,
    );
    if (status?.health === 'Paused' && !status.running)
      note(`${id} is held by another pause. To lift it: ${status.nextAction ?? ''}`);
  });
}

export async function wake(target: string | undefined, options: RequestOptions): Promise<void> {
  const scope = await scopeOf(target, options);
  printReceipt(options, await forEach(scope, (each) => scope.fleet.wake(each)), 'Woke');
}

/** A script that names one target means it. What a selector matches can change, so that always needs a yes. */
async function isDetachConfirmed(
  { fleet, targets }: Scope,
  { yes, selector, force, purge }: RequestOptions,
): Promise<boolean> {
  if (yes) return true;
  if (!process.stdin.isTTY) {
    if (selector === undefined) return true;
    throw new Problem(INVALID_REQUEST, 'a detach by selector needs --yes when there is no terminal to ask on');
  }
  const [first = ''] = targets;
  if (targets.length === 1) await statusesOf(fleet.temporal, first);
  const extent = first.startsWith('import:')
    ? ` This removes add-ons, works, the agent and the ManagedCluster${purge ? ", and Deployables' objects" : ''}.`
    : '';
  return confirm(
    `Detach ${targets.length === 1 ? first : `these ${targets.length}`}${force ? ' by force' : ''}?${extent}`,
  );
}

export async function detach(target: string | undefined, options: RequestOptions): Promise<void> {
  const deadline = Date.now() + durationFlag('--timeout', options.timeout ?? '');
  const scope = await scopeOf(target, { ...options, family: options.family ?? 'import' });
  if (!(await isDetachConfirmed(scope, options))) {
    note('Nothing was changed.');
    process.exitCode = 1;
    return;
  }
  const receipt = await send(scope, { name: 'detach', payload: { force: options.force, purge: options.purge } });
  if (!options.wait) {
    printReceipt(options, receipt, 'Detaching');
    return;
  }

  const { LiveView } = await import('../live-view.ts');
  const view = new LiveView();
  const lines = new Map<string, string>();
  const results = await inParallel(receipt.workflows, (id) =>
    scope.fleet.waitFor(
      id,
      ({ health, phase }) => health === 'Finished' || phase === 'Detached',
      deadline - Date.now(),
      ({ phase, step, cause, blockedBy }) => {
        lines.set(id, [`${id}: ${phase}`, step, cause, blockedBy].filter(Boolean).join(' · '));
        view.show([...lines.values()].slice(-MAX_NAMED).join('\n'));
      },
    ),
  );
  view.clear();
  const items = results.filter((status) => status !== undefined);
  printResult(options, target === undefined ? { items } : items[0], () => items.map(statusDetails).join('\n\n'));
  if (results.some((status) => status?.health !== 'Finished' && status?.phase !== 'Detached')) process.exitCode = 1;
}
