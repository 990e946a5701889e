import { createLogUpdate } from 'log-update';
import { note, printable } from './terminal.ts';

/** Progress on standard error: redrawn in place on a terminal, and otherwise each new line printed once. */
export class LiveView {
  private readonly redraw;
  private shown = new Set<string>();

  constructor(stream: NodeJS.WriteStream = process.stderr) {
    this.redraw = stream.isTTY ? createLogUpdate(stream, { showCursor: true }) : undefined;
  }

  show(text: string): void {
    const lines = text.split('\n').map(printable);
    const unpadded = lines.map((line) => line.replace(/ {2,}/g, '  '));
    if (this.redraw) this.redraw(lines.join('\n'));
    else for (const line of unpadded) if (!this.shown.has(line)) note(line);
    this.shown = new Set(unpadded);
  }

  clear(): void {
    this.redraw?.clear();
  }
}
