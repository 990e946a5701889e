import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { newAuthority } from './pki.ts';
import { secretFiles } from './secret-files.ts';
import { freePort, LOOPBACK, retryingPortClashes, startServer, type ServerProcess } from './server-process.ts';

export interface Etcd extends ServerProcess {
  /** How an API server reaches it. */
  apiServerFlags: string[];
}

/** One etcd, which several API servers share under different prefixes. It admits only clients with its certificate. */
export async function startEtcd(binary: string, directory: string): Promise<Etcd> {
  const authority = await newAuthority('etcd');
  const files = await secretFiles(directory, {
    ca: authority.cert,
    ...(await authority.issue({ commonName: 'etcd' })),
  });
  return retryingPortClashes(async () => {
    const [url, peerUrl] = (await Promise.all([freePort(), freePort()])).map((port) => `https://${LOOPBACK}:${port}`);
    const tls = [`cert-file=${files.cert}`, `key-file=${files.key}`, `trusted-ca-file=${files.ca}`, 'client-cert-auth'];
    const logFile = join(directory, 'etcd.log');
    const server = await startServer({
      binary,
      args: [
        ...[
          `--data-dir=${join(directory, `data-${Date.now()}`)}`,
          '--unsafe-no-fsync',
          '--quota-backend-bytes=8000000000',
          '--logger=zap',
        ],
        ...[`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`],
        ...[
          `--listen-peer-urls=${peerUrl}`,
          `--initial-advertise-peer-urls=${peerUrl}`,
          `--initial-cluster=default=${peerUrl}`,
        ],
        ...tls.flatMap((flag) => [`--${flag}`, `--peer-${flag}`]),
      ],
      logFile,
      isReady: async () => (await readFile(logFile, 'utf8')).includes('serving client traffic'),
    });
    const flags = [`servers=${url}`, `cafile=${files.ca}`, `certfile=${files.cert}`, `keyfile=${files.key}`];
    return { ...server, apiServerFlags: flags.map((flag) => `--etcd-${flag}`) };
  });
}
