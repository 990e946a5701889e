import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { dependenciesOn } from '../activities/shared/dependencies.ts';
import { Namespace } from '../kube/kinds.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import { administratorToken } from '../sandbox/accounts.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import type { Stage } from '../sandbox/demo/scene.ts';
import { SCENES } from '../sandbox/demo/scenes.ts';
import { buildStage } from '../sandbox/demo/stage.ts';
import { startFaultProxy, type FaultProxy } from '../sandbox/fault-proxy.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { KlusterletStandIn } from '../sandbox/stand-ins/klusterlet.ts';
import type { TemporalServer } from '../sandbox/temporal.ts';
import { Fleet } from '../starters/operations/fleet.ts';
import { connectTemporal } from '../starters/temporal/connection.ts';
import { Replicas } from './replicas.ts';

const USER = 'fleetwright';
export const OWN_NAMESPACE = 'fleetwright';
export const APP_NAMESPACE = 'shop';
export const POSTPONE_DELETE_SEC = 4;

/** The demo's fleet and a spare cluster, with two Fleetwright processes that reach them through proxies. */
export interface Arena {
  hub: SandboxCluster;
  east: SandboxCluster;
  west: SandboxCluster;
  /** The spare cluster, which each seed imports and detaches. */
  guest: SandboxCluster;
  hubProxy: FaultProxy;
  guestProxy: FaultProxy;
  replicas: Replicas;
  /** As the CLI has it. */
  fleet: Fleet;
  /** For REST. */
  token: string;
  signal: AbortSignal;
  /** The user's writes take turns with a restore. */
  turns: PQueue;
  /** How often Temporal has lost its data. */
  databases: number;
  killTemporal: (losesData: boolean) => Promise<void>;
}

function configOf(stage: Stage): object {
  const demo = Object.assign({}, ...SCENES.map((scene) => scene.config(stage))) as Record<string, object>;
  return {
    ...demo,
    import: { ...demo.import, postponeDelete: `${POSTPONE_DELETE_SEC}s` },
    deployables: { removalGrace: '3s' },
  };
}

export async function buildArena(sandbox: Sandbox, dist: string): Promise<Arena> {
  const [built, guest] = await Promise.all([
    buildStage(sandbox, { auditedUsers: [USER] }),
    sandbox.addCluster('guest'),
  ]);
  const { hub, clusters, signal } = built.stage;
  const [east, west] = clusters as [SandboxCluster, SandboxCluster];
  let temporal: TemporalServer = built.temporal;
  const { address } = temporal;
  for (const { client } of [hub, east, west]) await client.create(Namespace.named(APP_NAMESPACE));

  const klusterlet = new KlusterletStandIn(guest).start();
  const hubProxy = await startFaultProxy(hub, await hub.endpointFor(USER, ['system:masters']));
  const guestProxy = await startFaultProxy(guest);
  const client = await connectTemporal({ namespace: 'default', connectionOptions: { address } });
  const kubeconfig = join(sandbox.directory, 'proxy.kubeconfig');
  await writeFile(kubeconfig, renderKubeconfig(hubProxy.endpoint));
  const env = { KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: address };
  const replicas = new Replicas({ dist, directory: sandbox.directory, config: configOf(built.stage), env });
  sandbox.own(async () => {
    await replicas.killAll();
    for (const part of [klusterlet, hubProxy, guestProxy]) part.stop();
    await client.connection.close();
  });
  await replicas.restartAll();

  const arena: Arena = {
    ...{ hub, east, west, guest, hubProxy, guestProxy, replicas, signal },
    fleet: new Fleet(client, dependenciesOn(hub.client, { namespace: OWN_NAMESPACE, clusterSelector: {} })),
    token: await administratorToken(hub.client),
    turns: new PQueue({ concurrency: 1 }),
    databases: 0,
    async killTemporal(losesData) {
      await temporal.kill();
      if (losesData) arena.databases++;
      const database = arena.databases === 0 ? undefined : `temporal-${arena.databases}`;
      temporal = await sandbox.addTemporal({ database, isBare: true, port: Number(address.split(':')[1]) });
    },
  };
  return arena;
}
