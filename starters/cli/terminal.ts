import { createInterface } from 'node:readline/promises';
import { stringify } from 'yaml';

const BAR_WIDTH = 24;

/** Text from a cluster must not move the cursor, recolour the terminal or reorder the line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, ' ');
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** For what is said about the output, so that the output itself can be piped. */
export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Prints `data` in the format asked for, or else the text that `render` makes. */
export function printResult({ output }: { output?: string }, data: unknown, render: () => string): void {
  if (output === 'json') print(JSON.stringify(data, undefined, 2));
  else if (output === 'yaml') print(stringify(data, { version: '1.1' }).trimEnd());
  else print(render());
}

/** Plain columns, as kubectl prints them. */
export function table(rows: (string | undefined)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printable(cell ?? '')));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

export function age(since: string): string {
  const seconds = Math.max(0, (Date.now() - Date.parse(since)) / 1000);
  const [unit, size] = (
    [
      ['d', 86_400],
      ['h', 3600],
      ['m', 60],
    ] as const
  ).find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

export function progressBar(done: number, total: number): string {
  const filled = total === 0 ? BAR_WIDTH : Math.floor((BAR_WIDTH * done) / total);
  return `[${'#'.repeat(filled)}${'-'.repeat(BAR_WIDTH - filled)}] ${done}/${total}`;
}

export async function confirm(question: string): Promise<boolean> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await prompt.question(`${printable(question)} [y/N] `)).trim());
  } finally {
    prompt.close();
  }
}
