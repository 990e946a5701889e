import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Writes each text to a file that only this user can read, and returns the paths by the same names. */
export async function secretFiles<Name extends string>(
  directory: string,
  contents: Record<Name, string>,
): Promise<Record<Name, string>> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const write = async ([name, text]: [string, string]): Promise<[string, string]> => {
    await writeFile(join(directory, name), text, { mode: 0o600 });
    return [name, join(directory, name)];
  };
  return Object.fromEntries(await Promise.all(Object.entries<string>(contents).map(write))) as Record<Name, string>;
}
