import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dependenciesOn } from '../activities/shared/dependencies.ts';
import { CLI_PATH } from '../bench/measure.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import type { Stage } from '../sandbox/demo/scene.ts';
import { SCENES } from '../sandbox/demo/scenes.ts';
import { buildStage } from '../sandbox/demo/stage.ts';
import { startFaultProxy, type FaultProxy } from '../sandbox/fault-proxy.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { startServer, type ServerProcess } from '../sandbox/server-process.ts';
import type { TemporalServer } from '../sandbox/temporal.ts';
import { Fleet } from '../starters/operations/fleet.ts';
import { connectTemporal } from '../starters/temporal/connection.ts';
import { DEFAULT_BUNDLE_PATH } from '../workers/bundle.ts';

const USER = 'fleetwright';
const REPLICAS = [0, 1];

/** The demo's fleet, with two Fleetwright processes that reach the hub through a proxy and restart when they end. */
export class Arena {
  private readonly replicas: ServerProcess[] = [];
  private builds = 0;
  private databases = 0;
  private isOver = false;

  private constructor(
    private readonly sandbox: Sandbox,
    readonly stage: Stage,
    readonly proxy: FaultProxy,
    readonly fleet: Fleet,
    private temporal: TemporalServer,
  ) {}

  static async build(sandbox: Sandbox): Promise<Arena> {
    const { stage, temporal } = await buildStage(sandbox, [USER]);
    const proxy = await startFaultProxy(stage.hub, await stage.hub.endpointFor(USER, ['system:masters']));
    const client = await connectTemporal({ namespace: 'default', connectionOptions: { address: temporal.address } });
    sandbox.own(proxy.stop);
    sandbox.own(() => client.connection.close());
    const fleet = new Fleet(
      client,
      dependenciesOn(stage.hub.client, { namespace: 'fleetwright', clusterSelector: {} }),
    );

    const arena = new Arena(sandbox, stage, proxy, fleet, temporal);
    const config: unknown = Object.assign({}, ...SCENES.map((scene) => scene.config(stage)));
    await writeFile(arena.path('config'), JSON.stringify(config));
    await writeFile(arena.path('kubeconfig'), renderKubeconfig(proxy.endpoint));
    await arena.upgrade();
    sandbox.own(async () => {
      arena.isOver = true;
      await Promise.all(arena.replicas.map((replica) => replica.stop()));
    });
    return arena;
  }

  get logFile(): string {
    return this.path('log');
  }

  async killReplica(index: number): Promise<void> {
    await this.replicas[index]?.stop();
    if (this.isOver) return;
    const args = [
      CLI_PATH,
      'run',
      '--roles=watcher,worker',
      `--config=${this.path('config')}`,
      `--workflow-bundle=${this.path(`bundle-${this.builds}`)}`,
    ];
    const env = { KUBECONFIG: this.path('kubeconfig'), TEMPORAL_ADDRESS: this.temporal.address };
    const replica = await startServer({ binary: process.execPath, args, env, logFile: this.logFile });
    this.replicas[index] = replica;
    // As a kubelet would: a process that cannot reach the hub or Temporal at start-up exits.
    replica.crashed.catch(() => (this.replicas[index] === replica ? this.killReplica(index) : undefined));
  }

  /** Replaces both processes with a build that has another workflow bundle, and so another task queue. */
  async upgrade(): Promise<void> {
    const code = (await readFile(DEFAULT_BUNDLE_PATH, 'utf8')).replace(
      '//# sourceMappingURL=data:',
      `// build ${this.builds + 1}\n$&`,
    );
    await writeFile(this.path(`bundle-${this.builds + 1}`), code);
    this.builds++;
    for (const index of REPLICAS) await this.killReplica(index);
  }

  async killTemporal({ losesData }: { losesData: boolean }): Promise<void> {
    await this.temporal.kill();
    if (losesData) this.databases++;
    const database = this.databases === 0 ? undefined : `temporal-${this.databases}`;
    this.temporal = await this.sandbox.addTemporal({ database, port: Number(this.temporal.address.split(':')[1]) });
  }

  private path(name: string): string {
    return join(this.sandbox.directory, `chaos-${name}`);
  }
}
