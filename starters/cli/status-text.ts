import { HEALTHS, type Status } from '../../workflows/contract.ts';
import { statusLines } from '../../workflows/details.ts';
import { age, printable, progressBar, table } from './terminal.ts';

/** With `--exit-code`. 1 means that the command itself failed. */
export const EXIT_PROGRESSING = 2;
export const EXIT_STUCK = 3;

export function statusTable(statuses: Status[], { withAge = true, withHeader = true, isWide = false } = {}): string {
  const columns: [string, (status: Status) => string | undefined, boolean?][] = [
    ['WORKFLOW', ({ id }) => id],
    ['HEALTH', ({ health }) => health],
    ['PHASE', ({ phase }) => phase],
    ['FOR', ({ since }) => age(since), withAge],
    ['STEP', ({ step }) => step],
    ['CAUSE', ({ cause }) => cause],
    ['EXPIRES', ({ expiresAt }) => expiresAt?.slice(0, 10), isWide],
    ['BLOCKED BY', ({ blockedBy }) => blockedBy, isWide],
    ['NEXT ACTION', ({ nextAction }) => nextAction, isWide],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const rows = statuses.map((status) => shown.map(([, cell]) => cell(status)));
  return table(withHeader ? [shown.map(([title]) => title), ...rows] : rows);
}

export function statusDetails(status: Status): string {
  const since = `${status.since} (${age(status.since)} ago)`;
  const rows = statusLines({ ...status, since }).map(([label, text]) => [`  ${label}:`, text]);
  return `${printable(`${status.id}: ${status.phase} (${status.health})`)}\n${table(rows)}`;
}

/** A bar for each family, and below them as many of the workflows that are not ready as fit. */
export function fleetProgress(statuses: Status[], maxLines: number): string {
  const bars = [...new Set(statuses.map(({ family }) => family))].map((family) => {
    const count = (health?: string): number =>
      statuses.filter((status) => status.family === family && status.health === (health ?? status.health)).length;
    const others = HEALTHS.filter((health) => health !== 'Ready' && count(health) > 0).map(
      (health) => `${count(health)} ${health.toLowerCase()}`,
    );
    return [family, `${progressBar(count('Ready'), count())} ready`, others.join(', ')];
  });
  const unready = statuses
    .filter(({ health }) => health !== 'Ready')
    .sort((a, b) => Number(b.health === 'Stuck') - Number(a.health === 'Stuck'));
  const rows = unready.slice(0, Math.max(maxLines - bars.length - 2, 0));
  return [table(bars) || 'No workflows found.', ...(rows.length > 0 ? ['', statusTable(rows)] : [])].join('\n');
}
