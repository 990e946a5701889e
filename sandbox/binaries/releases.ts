import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { EnvHttpProxyAgent, fetch, type Response } from 'undici';
import { Problem } from '../../kube/problem.ts';

export type BinaryName = 'temporal' | 'etcd' | 'kube-apiserver' | 'kube-controller-manager';
export type Progress = (text: string) => void;

export const TEMPORAL_VERSION = '1.7.0';
export const KUBERNETES_VERSION = '1.34.3';
const ETCD_VERSION = '3.6.5';

/** A file published by a program's makers, with the SHA-256 list that they publish beside it. */
export interface Release {
  url: string;
  checksumsUrl: string;
  /** The program's path inside the download, if that is a tar archive. */
  member?: string;
}

export interface Platform {
  os: string;
  arch: string;
}

export const THIS_PLATFORM: Platform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };

export function releaseOf(name: BinaryName, { os, arch }: Platform): Release {
  if (name === 'temporal' && (os === 'linux' || os === 'darwin')) {
    const folder = `https://github.com/temporalio/cli/releases/download/v${TEMPORAL_VERSION}`;
    return {
      url: `${folder}/temporal_cli_${TEMPORAL_VERSION}_${os}_${arch}.tar.gz`,
      checksumsUrl: `${folder}/checksums.txt`,
      member: name,
    };
  }
  if (os !== 'linux') {
    throw new Problem('Server not available', `there is no release of ${name} to download for ${os}`, {
      nextAction: `Put ${name} on PATH, or run the sandbox in a Linux container or virtual machine.`,
    });
  }
  if (name === 'etcd') {
    const folder = `https://github.com/etcd-io/etcd/releases/download/v${ETCD_VERSION}`;
    const archive = `etcd-v${ETCD_VERSION}-linux-${arch}`;
    return { url: `${folder}/${archive}.tar.gz`, checksumsUrl: `${folder}/SHA256SUMS`, member: `${archive}/etcd` };
  }
  const url = `https://dl.k8s.io/release/v${KUBERNETES_VERSION}/bin/linux/${arch}/${name}`;
  return { url, checksumsUrl: `${url}.sha256` };
}

async function get(url: string): Promise<Response> {
  const failed = (why: string): Problem =>
    new Problem('Download failed', `${url}: ${why}`, {
      nextAction: 'Check the network, install micromamba, or put the program on PATH.',
    });
  const response = await fetch(url, { dispatcher: new EnvHttpProxyAgent() }).catch((error: unknown) => {
    throw failed((error as { cause?: { code?: string } }).cause?.code ?? 'no answer');
  });
  if (!response.ok) throw failed(`HTTP ${response.status}`);
  return response;
}

/** Lines are `digest  file`, or a bare digest where the list is about one file. */
async function publishedDigest({ url, checksumsUrl }: Release): Promise<string | undefined> {
  const lines = (await (await get(checksumsUrl)).text()).trim().split('\n');
  return lines
    .map((line) => line.trim().split(/\s+\*?/))
    .find(([, file]) => file === undefined || file === basename(url))?.[0];
}

/** Puts the program at `destination` only once it is whole and matches its checksum. */
export async function download(release: Release, destination: string, progress: Progress): Promise<void> {
  const [expected, response] = await Promise.all([publishedDigest(release), get(release.url)]);
  await mkdir(join(destination, '..'), { recursive: true });
  const scratch = await mkdtemp(`${destination}.partial-`);
  try {
    const file = join(scratch, 'download');
    const hash = createHash('sha256');
    const total = Number(response.headers.get('content-length'));
    const measure = async function* (chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let received = 0;
      let shown = '';
      for await (const chunk of chunks) {
        hash.update(chunk);
        received += chunk.length;
        const amount = total
          ? `${Math.min(Math.floor((received * 10) / total), 10) * 10}%`
          : `${Math.floor(received / 1e7) * 10} MB`;
        if (amount !== shown) progress(`Downloading ${basename(release.url)}: ${(shown = amount)}`);
        yield chunk;
      }
    };
    await pipeline(measure(response.body as AsyncIterable<Uint8Array>), createWriteStream(file));
    if (hash.digest('hex') !== expected)
      throw new Problem('Checksum mismatch', `${release.url} does not match ${release.checksumsUrl}`);

    if (release.member) await extract({ file, cwd: scratch }, [release.member]);
    const program = release.member ? join(scratch, release.member) : file;
    await chmod(program, 0o755);
    await rename(program, destination);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
