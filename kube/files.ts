import { readFile } from 'node:fs/promises';
import { getSystemErrorMap } from 'node:util';
import { Problem } from './problem.ts';

/** Reads a file that the user named, or says plainly why it cannot be read. */
export async function readUserFile(path: string): Promise<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (error) {
    const { errno } = error as NodeJS.ErrnoException;
    const why = errno ? getSystemErrorMap().get(errno)?.[1] : 'it is not UTF-8 text; save it as UTF-8';
    throw new Problem('Unreadable file', `cannot read ${path}: ${why ?? 'unknown error'}`);
  }
}
