import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { create } from 'tar';
import { ALL_BINARIES, findBinaries } from '../../sandbox/binaries/find.ts';
import { releaseOf } from '../../sandbox/binaries/releases.ts';

// The download route, against a local server that lays files out as the makers' sites do.
const LINUX = { os: 'linux', arch: 'amd64' };
const realPath = process.env.PATH;
const files = new Map();
let folder, server, sources, requests;

async function publish(name) {
  const { url, checksumsUrl, member } = releaseOf(name, LINUX);
  let content = Buffer.from(`#!/bin/sh\necho ${name}\n`);
  if (member) {
    await mkdir(dirname(join(folder, member)), { recursive: true });
    await writeFile(join(folder, member), content);
    await create({ gzip: true, cwd: folder, file: join(folder, 'archive') }, [member]);
    content = await readFile(join(folder, 'archive'));
  }
  const digest = createHash('sha256').update(content).digest('hex');
  files.set(new URL(url).pathname, content);
  files.set(
    new URL(checksumsUrl).pathname,
    member ? `${'0'.repeat(64)}  another.tar.gz\n${digest}  ${basename(url)}\n` : digest,
  );
}

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'binaries-'));
  for (const name of ALL_BINARIES) await publish(name);
  requests = 0;
  server = createServer((request, response) =>
    response.writeHead(++requests && files.has(request.url) ? 200 : 404).end(files.get(request.url)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const local = (url) => `http://127.0.0.1:${server.address().port}${new URL(url).pathname}`;
  const localRelease = (name) => {
    const { url, checksumsUrl, member } = releaseOf(name, LINUX);
    return { url: local(url), checksumsUrl: local(checksumsUrl), member };
  };
  sources = { cacheDir: join(folder, 'cache'), releaseOf: localRelease };
  process.env.PATH = join(folder, 'bin');
});

afterEach(async () => {
  process.env.PATH = realPath;
  server.close().closeAllConnections();
  await rm(folder, { recursive: true });
});

test('releases are downloaded with progress, and cached', async () => {
  const progress = [];
  const paths = await findBinaries(ALL_BINARIES, (text) => progress.push(text), sources);

  for (const name of ALL_BINARIES) expect(execFileSync(paths[name], { encoding: 'utf8' })).toBe(`${name}\n`);
  expect(progress).toContainEqual(expect.stringContaining('Downloading kube-apiserver'));
  expect(await findBinaries(ALL_BINARIES, () => {}, sources)).toEqual(paths);
  expect(requests).toBe(8);
});

test('a download that does not match its checksum leaves nothing', async () => {
  files.set(new URL(releaseOf('kube-apiserver', LINUX).url).pathname, 'tampered');

  await expect(findBinaries(['kube-apiserver'], () => {}, sources)).rejects.toMatchObject({
    reason: 'Checksum mismatch',
  });
  expect(await readdir(sources.cacheDir, { recursive: true })).toHaveLength(1);
});

test('PATH comes first, and a failing conda falls through to the releases', async () => {
  await mkdir(join(folder, 'bin'));
  for (const name of ['etcd', 'micromamba'])
    await writeFile(join(folder, 'bin', name), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const progress = [];

  const paths = await findBinaries(['etcd', 'temporal'], (text) => progress.push(text), sources);

  expect(paths).toEqual({ etcd: join(folder, 'bin', 'etcd'), temporal: expect.stringContaining(sources.cacheDir) });
  expect(progress).toContainEqual(expect.stringContaining('conda-forge did not work'));
});

test('macOS is told what it has to supply', () => {
  expect(() => releaseOf('kube-controller-manager', { os: 'darwin', arch: 'arm64' })).toThrow(
    /no release of kube-controller-manager/,
  );
});
