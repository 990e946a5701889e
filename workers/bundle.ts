import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { hashOf } from '../kube/objects.ts';

export const DEFAULT_BUNDLE_PATH = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));

export interface Bundle {
  code: string;
  /** One for each bundle and hub, so no run is replayed by other code, or served by another hub's worker. */
  taskQueue: string;
}

export async function loadBundle(hubId: string, path = DEFAULT_BUNDLE_PATH): Promise<Bundle> {
  const code = await readFile(path, 'utf8');
  return { code, taskQueue: `fleetwright-${hashOf([hubId, code]).slice(0, 12)}` };
}
