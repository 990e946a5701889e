import type { SignalledRequest } from '../../../workflows/contract.ts';
import type { Fleet, Receipt } from '../../operations/fleet.ts';
import { statusesOf } from '../../operations/statuses.ts';
import { isWorkflowId } from '../../temporal/workflow-ids.ts';
import { connectFleet, connectHub, durationFlag, whoAmI } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { statusDetails } from '../status-text.ts';
import { confirm, LiveView, note, printable, printResult } from '../terminal.ts';

const RESUME_CONFIRMATION_MS = 2000;

export interface RequestOptions extends HubOptions, OutputOptions {
  reason?: string;
  until?: string;
  force?: boolean;
  purge?: boolean;
  yes?: boolean;
  wait?: boolean;
  timeout?: string;
}

const openFleet = async (options: HubOptions): Promise<Fleet> => connectFleet(await connectHub(options));

async function send(fleet: Fleet, target: string, request: SignalledRequest): Promise<Receipt> {
  return fleet.request(target, request, await whoAmI(fleet.dependencies.hub));
}

function printReceipt(options: OutputOptions, receipt: Receipt, done: string, target: string): void {
  printResult(options, receipt, () => printable(`${done} ${receipt.workflows.join(', ') || target}`));
}

export async function pause(target: string, options: RequestOptions): Promise<void> {
  const { reason, until: when } = options;
  const until =
    when === undefined || when.includes('-')
      ? when
      : new Date(Date.now() + durationFlag('--until', when)).toISOString();
  const receipt = await send(await openFleet(options), target, { name: 'pause', payload: { reason, until } });
  printReceipt(options, receipt, 'Paused', target);
  if (!receipt.confirmed)
    note('The pause is stored, but not yet confirmed: a step that was under way may still finish.');
}

export async function resume(target: string, options: RequestOptions): Promise<void> {
  const fleet = await openFleet(options);
  const receipt = await send(fleet, target, { name: 'resume' });
  printReceipt(options, receipt, 'Resumed', target);
  for (const id of receipt.workflows) {
    // A workflow can be under its own pause and its cluster's at once.
    const status = await fleet.waitFor(
      id,
      ({ health, running }) => health !== 'Paused' || running !== undefined,
      RESUME_CONFIRMATION_MS,
    );
    if (status?.health === 'Paused' && !status.running)
      note(`${id} is held by another pause. To lift it: ${status.nextAction ?? ''}`);
  }
}

export async function wake(target: string, options: RequestOptions): Promise<void> {
  printReceipt(options, await (await openFleet(options)).wake(target), 'Woke', target);
}

export async function detach(target: string, options: RequestOptions): Promise<void> {
  const { force, purge } = options;
  const timeoutMs = durationFlag('--timeout', options.timeout ?? '');
  const id = isWorkflowId(target) ? target : `import:${target}`;
  const fleet = await openFleet(options);
  if (process.stdin.isTTY && !options.yes) {
    const [current] = await statusesOf(fleet.temporal, id);
    const extent =
      current?.family === 'import'
        ? ` This removes its add-ons, works, agent and ManagedCluster${purge ? ", and its Deployables' objects" : ''}.`
        : '';
    if (!(await confirm(`Detach ${id}${force ? ' by force' : ''}?${extent}`))) {
      note('Nothing was changed.');
      process.exitCode = 1;
      return;
    }
  }

  const receipt = await send(fleet, id, { name: 'detach', payload: { force, purge } });
  if (!options.wait) {
    printReceipt(options, receipt, 'Detaching', id);
    return;
  }
  const view = new LiveView();
  const last = await fleet.waitFor(
    id,
    ({ health }) => health === 'Finished',
    timeoutMs,
    ({ phase, step, cause, blockedBy }) => {
      view.show([`${phase}: ${step}`, cause, blockedBy].filter(Boolean).join(' · '));
    },
  );
  view.clear();
  printResult(options, last, () => (last ? statusDetails(last) : ''));
  if (last?.health !== 'Finished') process.exitCode = 1;
}
