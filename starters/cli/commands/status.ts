import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { validate } from '../../../kube/validation.ts';
import { filterSchema, listAll, statusesOf, type Filter } from '../../operations/statuses.ts';
import { connectTemporal, temporalFromEnvironment } from '../../temporal/connection.ts';
import { isWorkflowId } from '../../temporal/workflow-ids.ts';
import type { OutputOptions } from '../definitions/options.ts';
import { statusDetails, statusTable } from '../status-text.ts';
import { printResult } from '../terminal.ts';

export type StatusOptions = OutputOptions & Filter;

/** Asks only Temporal, so it still answers when the hub is what is broken. */
export async function status(target: string | undefined, options: StatusOptions): Promise<void> {
  const { family, health, phase, cause } = options;
  const filter = validate(
    filterSchema,
    { family, health, phase, cause },
    { reason: INVALID_REQUEST, source: 'options' },
  );
  const temporal = await connectTemporal(temporalFromEnvironment());
  if (target === undefined) {
    const items = await listAll(temporal, filter);
    printResult(options, { items }, () => (items.length > 0 ? statusTable(items) : 'No workflows found.'));
    return;
  }
  const items = await statusesOf(temporal, target);
  printResult(options, isWorkflowId(target) ? items[0] : { items }, () => items.map(statusDetails).join('\n\n'));
}
