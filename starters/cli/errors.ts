import { Problem } from '../../kube/problem.ts';
import { explainTemporal } from '../temporal/connection.ts';
import { printable } from './terminal.ts';

/** What went wrong, on one line. This is the user's own terminal, so even an unforeseen error is shown whole. */
export function describeError(error: unknown): string {
  const explained = explainTemporal(error);
  if (!(explained instanceof Problem)) return explained instanceof Error ? explained.message : String(explained);
  return `${explained.reason}: ${explained.message}`;
}

export function printError(error: unknown): void {
  const nextAction = error instanceof Problem ? error.advice.nextAction : undefined;
  const lines = [`fleetwright: ${describeError(error)}`, ...(nextAction ? [nextAction] : [])];
  process.stderr.write(`${lines.map(printable).join('\n')}\n`);
}
