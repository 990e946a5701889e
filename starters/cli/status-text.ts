import type { Status } from '../../workflows/contract.ts';
import { statusLines } from '../../workflows/details.ts';
import { age, printable, table } from './terminal.ts';

export function statusTable(statuses: Status[], { withAge = true } = {}): string {
  const rows = statuses.map(({ id, health, phase, since, step, cause }) => [
    id,
    health,
    phase,
    age(since),
    step,
    cause,
  ]);
  const all = [['WORKFLOW', 'HEALTH', 'PHASE', 'FOR', 'STEP', 'CAUSE'], ...rows];
  return table(withAge ? all : all.map((row) => row.toSpliced(3, 1)));
}

export function statusDetails(status: Status): string {
  const since = `${status.since} (${age(status.since)} ago)`;
  const rows = statusLines({ ...status, since }).map(([label, text]) => [`  ${label}:`, text]);
  return `${printable(`${status.id}: ${status.phase} (${status.health})`)}\n${table(rows)}`;
}
