import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readUserFile } from '../kube/files.ts';
import type { KubeObject } from '../kube/objects.ts';
import { Problem } from '../kube/problem.ts';
import { parseManifests } from '../kube/yaml.ts';

/** A path in the folder of real CRDs and samples. */
export function upstreamPath(...parts: string[]): string {
  const folder = process.env.FLEETWRIGHT_UPSTREAM;
  if (folder) return join(folder, ...parts);
  throw new Problem(
    'No upstream folder',
    'set FLEETWRIGHT_UPSTREAM to the folder of real CRDs and samples (see docs/development.md)',
  );
}

export async function upstreamManifests(...parts: string[]): Promise<KubeObject[]> {
  return parseManifests(await readUserFile(upstreamPath(...parts)), parts.join('/'));
}

/** Each CRD's real edition, where the folder has one. */
export async function withUpstreamCrds(crds: KubeObject[]): Promise<KubeObject[]> {
  const real = async (crd: KubeObject): Promise<KubeObject[]> => {
    const file = `${crd.metadata.name}.yaml`;
    return existsSync(upstreamPath('crds', file)) ? upstreamManifests('crds', file) : [crd];
  };
  if (!existsSync(upstreamPath('crds')))
    throw new Problem('No upstream folder', `${upstreamPath('crds')} does not exist`);
  return (await Promise.all(crds.map(real))).flat();
}
