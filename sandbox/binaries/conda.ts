import { execFile } from 'node:child_process';
import { copyFile, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { KUBERNETES_VERSION, TEMPORAL_VERSION, type BinaryName, type Progress } from './releases.ts';

const KUBERNETES_PACKAGE = `kubernetes-server=${KUBERNETES_VERSION}`;

const PACKAGES: Record<BinaryName, string> = {
  temporal: `temporalio-cli=${TEMPORAL_VERSION}`,
  etcd: 'etcd',
  'kube-apiserver': KUBERNETES_PACKAGE,
  'kube-controller-manager': KUBERNETES_PACKAGE,
};

/**
 * Installs programs from conda-forge into `folder`, if a conda client is on PATH. They are self-contained, so only
 * they are kept. A failure is reported and leaves the caller to try the makers' releases.
 */
export async function installFromConda(names: BinaryName[], folder: string, progress: Progress): Promise<void> {
  const client = ['micromamba', 'mamba', 'conda'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!client) return;
  const packages = [...new Set(names.map((name) => PACKAGES[name]))];
  progress(
    `Installing ${packages.join(', ')} from conda-forge with ${basename(client)} (once; this can take a minute)`,
  );
  await mkdir(folder, { recursive: true });
  const scratch = await mkdtemp(join(folder, 'conda-'));
  try {
    const prefix = join(scratch, 'env');
    await promisify(execFile)(client, [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
      ...packages,
    ]);
    for (const name of names) {
      await copyFile(join(prefix, 'bin', name), join(scratch, name));
      await rename(join(scratch, name), join(folder, name));
    }
  } catch (error) {
    progress(`conda-forge did not work: ${(error as Error).message.trim().split('\n').at(-1) ?? ''}`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
