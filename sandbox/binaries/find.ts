import { existsSync } from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';
import { installFromConda } from './conda.ts';
import {
  download,
  KUBERNETES_VERSION,
  releaseOf,
  TEMPORAL_VERSION,
  THIS_PLATFORM,
  type BinaryName,
  type Progress,
  type Release,
} from './releases.ts';

export const ALL_BINARIES = ['temporal', 'etcd', 'kube-apiserver', 'kube-controller-manager'] as const;

export interface Sources {
  cacheDir?: string;
  releaseOf?: (name: BinaryName) => Release;
}

/** Paths of server programs: from PATH, else the user's cache, which is filled from conda-forge or else by download. */
export async function findBinaries<Name extends BinaryName>(
  names: readonly Name[],
  progress: Progress,
  sources: Sources = {},
): Promise<Record<Name, string>> {
  const cache = join(
    sources.cacheDir ?? envPaths('fleetwright', { suffix: '' }).cache,
    `servers-${KUBERNETES_VERSION}-${TEMPORAL_VERSION}`,
  );
  const paths = Object.fromEntries(
    names.map((name) => [name, which.sync(name, { nothrow: true }) ?? join(cache, name)]),
  ) as Record<Name, string>;
  const missing = (): Name[] => names.filter((name) => !existsSync(paths[name]));

  if (missing().length > 0) await installFromConda(missing(), cache, progress);
  for (const name of missing())
    await download(sources.releaseOf?.(name) ?? releaseOf(name, THIS_PLATFORM), paths[name], progress);
  return paths;
}
