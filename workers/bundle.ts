import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { hashOf } from '../kube/objects.ts';

export const DEFAULT_BUNDLE_PATH = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));

export interface Bundle {
  code: string;
  /** Each bundle has a queue of its own, so no run is ever replayed by code other than the code that began it. */
  taskQueue: string;
}

export async function loadBundle(path = DEFAULT_BUNDLE_PATH): Promise<Bundle> {
  const code = await readFile(path, 'utf8');
  return { code, taskQueue: `fleetwright-${hashOf(code).slice(0, 12)}` };
}
