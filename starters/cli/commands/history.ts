import { connectFleet, connectHub } from '../connect.ts';
import type { HubOptions } from '../definitions/options.ts';
import { print, printResult, table } from '../terminal.ts';

export interface HistoryOptions extends HubOptions {
  output?: 'json' | 'jsonl' | 'yaml';
}

export async function history(target: string | undefined, options: HistoryOptions): Promise<void> {
  const items = await (await connectFleet(await connectHub(options))).history(target);
  if (options.output === 'jsonl') {
    for (const item of items) print(JSON.stringify(item));
    return;
  }
  const detailsText = (details: object = {}): string =>
    Object.entries(details)
      .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
      .join(' ');
  const rows = items.map(({ at, target: name, action, by, details }) => [at, name, action, by, detailsText(details)]);
  printResult(options, { items }, () =>
    rows.length > 0 ? table([['WHEN', 'TARGET', 'ACTION', 'BY', 'DETAILS'], ...rows]) : 'Nothing has been recorded.',
  );
}
