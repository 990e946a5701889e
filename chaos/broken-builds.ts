import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Invariant } from './invariants.ts';

type Sabotage = [file: string, text: string, replacement: string];

/** For each invariant, a bug that its check has to catch. */
export const SABOTAGES: Record<Invariant, Sabotage> = {
  converges: ['activities/providers/repair.js', 'good.id, inStage)', 'good.id, [])'],
  deletes: ['activities/providers/rollout.js', 'leftoversOf(record.inventory, objects)', 'record.inventory'],
  foreign: ['activities/deployables/work-slots.js', "return isCrd(item.manifest) ? 'guard' : 'probe'", "return 'own'"],
  pause: [
    'activities/observability/place.js',
    "if (intent.state !== 'wanted')",
    "if (intent.state === 'paused') await hub.patch(ManifestWork.named(workNameOf(name), name), { metadata: { labels: { seen: 'paused' } } }); $&",
  ],
  requests: ['workers/request-activities.js', 'await storeRequest(', 'void ('],
  resurrection: [
    'activities/providers/rollout.js',
    'const { id, version, contract } = rollout;',
    `$& hub.transport.constructor.beforeWrite = undefined; for (const { metadata: { name, namespace }, apiVersion, kind } of obsolete)
      setTimeout(() => hub.create({ apiVersion, kind, metadata: { name, namespace } }).catch(() => {}), 3000);`,
  ],
  deadlines: ['activities/providers/rollout.js', '? waiting : started', '? started : started'],
  secrets: [
    'activities/import/install.js',
    'const isAutoImport =',
    'console.error(endpoint?.token); const isAutoImport =',
  ],
  quiet: ['kube/apply.js', 'if (isSettled)', 'if (false)'],
};

/** A copy of the compiled product in `directory`, with one bug put in. */
export async function brokenBuild(dist: string, directory: string, invariant: Invariant): Promise<string> {
  const [file, text, replacement] = SABOTAGES[invariant];
  const copy = join(directory, 'dist');
  await cp(dist, copy, { recursive: true });
  for (const name of ['node_modules', 'package.json']) await symlink(join(dist, '..', name), join(directory, name));
  const code = await readFile(join(copy, file), 'utf8');
  if (!code.includes(text)) throw new Error(`${file} no longer has the text to break: ${text}`);
  await writeFile(join(copy, file), code.replace(text, replacement));
  return copy;
}
