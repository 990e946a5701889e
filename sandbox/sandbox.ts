import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ALL_BINARIES, findBinaries } from './binaries/find.ts';
import type { BinaryName, Progress } from './binaries/releases.ts';
import { startCluster, type ClusterOptions, type SandboxCluster } from './cluster.ts';
import { startEtcd, type Etcd } from './etcd.ts';
import { startTemporal, type TemporalOptions, type TemporalServer } from './temporal.ts';

/** Real servers on loopback, in a temporary folder that goes when they do. */
export class Sandbox {
  private readonly stops: (() => Promise<void> | void)[] = [];
  private etcd?: Promise<Etcd>;
  private isStopped = false;

  private constructor(
    readonly directory: string,
    readonly binaries: Record<BinaryName, string>,
  ) {}

  static async create(progress: Progress = () => undefined): Promise<Sandbox> {
    const binaries = await findBinaries(ALL_BINARIES, progress);
    return new Sandbox(await mkdtemp(join(tmpdir(), 'fleetwright-')), binaries);
  }

  /** Takes charge of stopping something. The last to be added is the first to stop. */
  readonly own = (stop: () => Promise<void> | void): void => {
    if (this.isStopped) void stop();
    else this.stops.push(stop);
  };

  async addCluster(name: string, options: ClusterOptions = {}): Promise<SandboxCluster> {
    const { binaries, directory, own } = this;
    this.etcd ??= startEtcd(binaries.etcd, join(directory, 'etcd')).then((etcd) => {
      own(etcd.stop);
      return etcd;
    });
    return startCluster({ binaries, directory, own, etcd: await this.etcd }, name, options);
  }

  /** A later call with the same `database` name opens the same data. */
  async addTemporal({
    database = 'temporal',
    ...options
  }: Pick<TemporalOptions, 'port' | 'uiPort' | 'isBare'> & { database?: string } = {}): Promise<TemporalServer> {
    const directory = join(this.directory, database);
    await mkdir(directory, { recursive: true });
    const server = await startTemporal({ binary: this.binaries.temporal, directory, ...options });
    this.own(server.stop);
    return server;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    for (const stop of this.stops.splice(0).reverse()) await stop();
    await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }
}
