import { setMaxListeners } from 'node:events';
import type { Sandbox } from '../sandbox.ts';
import { HUB_CRDS } from '../hub-crds.ts';
import { freePort } from '../server-process.ts';
import { standInForDeployments } from '../stand-ins/deployments.ts';
import { KlusterletStandIn } from '../stand-ins/klusterlet.ts';
import { standInForRegistrationHub } from '../stand-ins/registration-hub.ts';
import type { TemporalServer } from '../temporal.ts';
import type { Stage } from './scene.ts';
import { SCENES } from './scenes.ts';

const CLUSTER_NAMES = ['east', 'west'];

/** Temporal's usual ports if they are free, so that its own CLI needs no flags. */
export const usualPort = (port: number): Promise<number> => freePort(port).catch(() => 0);

/** Starts the demo's servers and the stand-ins for what would run in pods. */
export async function buildStage(
  sandbox: Sandbox,
  { auditedUsers, ...ports }: { auditedUsers?: string[]; port?: number; uiPort?: number } = {},
): Promise<{ stage: Stage; temporal: TemporalServer }> {
  const crds = [...HUB_CRDS, ...SCENES.flatMap((scene) => scene.hubCrds ?? [])];
  const [temporal, hub, ...clusters] = await Promise.all([
    sandbox.addTemporal(ports),
    sandbox.addCluster('hub', { crds, auditedUsers }),
    ...CLUSTER_NAMES.map((name) => sandbox.addCluster(name)),
  ]);

  const standIns = new AbortController();
  const { signal } = standIns;
  setMaxListeners(0, signal);
  standInForRegistrationHub(hub.client, { resourceCleanup: true }, signal);
  for (const { client } of [hub, ...clusters]) standInForDeployments(client, signal);
  const klusterlets = clusters.map((cluster) => new KlusterletStandIn(cluster).start());
  sandbox.own(() => {
    standIns.abort();
    for (const klusterlet of klusterlets) klusterlet.stop();
  });

  const stage = { hub, clusters, signal };
  for (const scene of SCENES) await scene.prepare?.(stage);
  return { stage, temporal };
}
