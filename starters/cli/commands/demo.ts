import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { Problem } from '../../../kube/problem.ts';
import type { Performance, Stage } from '../../../sandbox/demo/scene.ts';
import { SCENES } from '../../../sandbox/demo/scenes.ts';
import { buildStage, usualPort } from '../../../sandbox/demo/stage.ts';
import { Sandbox } from '../../../sandbox/sandbox.ts';
import type { TemporalServer } from '../../../sandbox/temporal.ts';
import { loadConfig } from '../../../workers/config.ts';
import { createLogger } from '../../../workers/log.ts';
import { ROLES, startService } from '../../../workers/service.ts';
import type { Status } from '../../../workflows/contract.ts';
import type { Fleet } from '../../operations/fleet.ts';
import { listAll } from '../../operations/statuses.ts';
import { untilInterrupted } from '../lifetime.ts';
import { LiveView } from '../live-view.ts';
import { statusDetails, statusTable } from '../status-text.ts';
import { note, print, table } from '../terminal.ts';

const SETTLE_TIMEOUT_MS = 180_000;
const REFRESH_MS = 250;

export interface DemoOptions {
  exit?: boolean;
}

async function play(stage: Stage, fleet: Fleet): Promise<void> {
  const view = new LiveView();
  const performance: Performance = {
    ...stage,
    fleet,
    say(text) {
      view.clear();
      note(text);
    },
    async reach(ids, phase) {
      const isReached = (status: Status): boolean => (phase ? status.phase === phase : status.health === 'Ready');
      for (const id of ids) {
        const status = await fleet.waitFor(id, isReached, SETTLE_TIMEOUT_MS);
        if (status && isReached(status)) continue;
        view.clear();
        if (status) print(statusDetails(status));
        throw new Problem('The fleet did not settle', `${id} did not become ${phase ?? 'Ready'}`);
      }
    },
  };

  const scenes = Promise.all(SCENES.map((scene) => scene.play(performance))).then(() => true);
  while (!(await Promise.race([scenes, sleep(REFRESH_MS, false)]))) {
    if (!stage.signal.aborted) view.show(statusTable(await listAll(fleet.temporal), { withAge: false }));
  }
  await sleep(REFRESH_MS); // Listings lag a moment behind the workflows.
  view.clear();
  print(`\n${statusTable(await listAll(fleet.temporal))}`);
}

function printInvitation({ hub, clusters }: Stage, temporal: TemporalServer, places: string[][]): void {
  const kubeconfigs = [hub, ...clusters].map(({ name, kubeconfigFile }) => [`Kubeconfig of ${name}`, kubeconfigFile]);
  const [first = '', last = ''] = clusters.map(({ name }) => name);
  const alias =
    process.env.npm_lifecycle_event === 'start' ? `\n  alias fleetwright="node '${process.argv[1] ?? ''}'"` : '';
  print(`
The fleet has settled. The servers are real; stand-ins play OCM's hub controller, the agents and every pod.

${table([['Temporal Web UI', temporal.uiUrl], ...places, ...kubeconfigs])}

Three things to try, in another terminal:

  export KUBECONFIG=${hub.kubeconfigFile} TEMPORAL_ADDRESS=${temporal.address}${alias}

  1. See what a cluster is doing, and why:   fleetwright why ${first}
  2. Hold it, and watch the Web UI:          fleetwright pause ${first} --reason "just looking" --until 2m
  3. Detach a cluster, step by step:         fleetwright detach ${last} --wait
`);
}

export async function demo({ exit }: DemoOptions): Promise<void> {
  const wasInterrupted = await untilInterrupted(async ({ cleanups }) => {
    const sandbox = await Sandbox.create(note);
    cleanups.push(() => sandbox.stop());
    note('Starting Temporal, a hub and two clusters on loopback…');
    const { stage, temporal } = await buildStage(sandbox, {
      port: await usualPort(7233),
      uiPort: await usualPort(8233),
    });

    const configFile = join(sandbox.directory, 'fleetwright.yaml');
    const logFile = join(sandbox.directory, 'fleetwright.log');
    const api = { listen: `127.0.0.1:${await usualPort(8080)}` };
    await writeFile(
      configFile,
      stringify(Object.assign({ api, webUi: temporal.uiUrl }, ...SCENES.map((scene) => scene.config(stage))), {
        version: '1.1',
      }),
    );
    note('Starting Fleetwright…');
    const {
      fleet,
      apiUrl = '',
      failed,
    } = await startService(
      {
        config: await loadConfig(configFile),
        hub: stage.hub.client,
        temporal: { namespace: 'default', connectionOptions: { address: temporal.address } },
        roles: ROLES,
        log: createLogger('info', logFile),
      },
      cleanups,
    );

    await Promise.race([play(stage, fleet), failed, temporal.crashed]);
    printInvitation(stage, temporal, [
      ['REST API', `${apiUrl}/v1`],
      ['Config', configFile],
      ['Log', logFile],
    ]);
    if (exit) return;
    print('Ctrl-C stops everything and removes these files.');
    await Promise.race([failed, temporal.crashed]);
  });
  if (wasInterrupted && exit) process.exitCode = 130;
}
