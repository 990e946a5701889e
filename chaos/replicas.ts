import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { incompatibleBundle } from '../sandbox/other-build.ts';
import { freePort, LOOPBACK, startServer, type ServerProcess } from '../sandbox/server-process.ts';

export const REPLICAS = [0, 1];
/** Builds come round again, as after a rollback. */
const DISTINCT_BUILDS = 3;

export interface ReplicaOptions {
  /** The compiled product. */
  dist: string;
  directory: string;
  config: object;
  env: NodeJS.ProcessEnv;
}

/** Two Fleetwright processes. As under a kubelet, one that exits by itself is started again. */
export class Replicas {
  readonly logFile: string;
  readonly apiUrls: string[] = [];
  private readonly processes: (ServerProcess | undefined)[] = [];
  private build = 0;

  constructor(private readonly options: ReplicaOptions) {
    this.logFile = join(options.directory, 'fleetwright.log');
  }

  async restart(index: number): Promise<void> {
    const { dist, directory, config, env } = this.options;
    await this.kill(index);
    const [configFile, bundleFile] = [join(directory, `config-${index}`), join(directory, `bundle-${index}`)];
    const listen = `${LOOPBACK}:${await freePort()}`;
    await writeFile(configFile, JSON.stringify({ ...config, api: { listen } }));
    await writeFile(bundleFile, await incompatibleBundle(join(dist, 'workflow-bundle.js'), this.build));
    const args = [join(dist, 'starters/cli/main.js'), 'run', '--config', configFile, '--workflow-bundle', bundleFile];
    const started = await startServer({ binary: process.execPath, args, env, logFile: this.logFile });
    this.processes[index] = started;
    this.apiUrls[index] = `http://${listen}`;
    started.crashed.catch(async () => {
      await sleep(1000);
      if (this.processes[index] === started) await this.restart(index);
    });
  }

  async restartAll(): Promise<void> {
    for (const index of REPLICAS) await this.restart(index);
  }

  async killAll(): Promise<void> {
    await Promise.all(REPLICAS.map((index) => this.kill(index)));
  }

  /** Replaces one process and then the other with a build that cannot replay the old one's histories. */
  async upgrade(overlapMs: number): Promise<void> {
    this.build = (this.build + 1) % DISTINCT_BUILDS;
    await this.restart(0);
    await sleep(overlapMs);
    await this.restart(1);
  }

  async freeze(index: number, durationMs: number): Promise<void> {
    const frozen = this.processes[index];
    frozen?.signal('STOP');
    await sleep(durationMs);
    frozen?.signal('CONT');
  }

  private async kill(index: number): Promise<void> {
    const running = this.processes[index];
    this.processes[index] = undefined;
    await running?.kill();
  }
}
