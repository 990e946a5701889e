import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ConfigMap, Deployment, ServiceAccount } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { requestToken } from '../../kube/rbac.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { dependenciesOn } from '../../activities/shared/dependencies.ts';
import { SCENES } from '../../sandbox/demo/scenes.ts';
import { buildStage } from '../../sandbox/demo/stage.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { Fleet } from '../../starters/operations/fleet.ts';
import { statusOf } from '../../starters/operations/statuses.ts';
import { connectTemporal } from '../../starters/temporal/connection.ts';
import { eventually } from '../support/eventually.js';
import { distPath, fleetwright, launch, logged } from '../support/fleetwright.js';

const chart = distPath('../deploy/chart');

let sandbox;
afterAll(() => sandbox?.stop());

test("the chart installs on a real API server, and every family does its demo under the chart's account", async () => {
  sandbox = await Sandbox.create();
  const { stage, temporal } = await buildStage(sandbox);
  const { hub } = stage;
  const file = async (name, text) =>
    writeFile(join(sandbox.directory, name), text).then(() => join(sandbox.directory, name));
  const config = Object.assign({}, ...SCENES.map((scene) => scene.config(stage)));
  const values = await file(
    'values.json',
    JSON.stringify({ image: 'example.com/fleetwright:1', temporal: { address: temporal.address }, config }),
  );
  const helm = (...args) =>
    launch('helm', [...args, '--values', values], { env: { KUBECONFIG: hub.kubeconfigFile } }).done;

  expect(await helm('lint', '--strict', chart)).toMatchObject({ code: 0 });
  expect(await helm('install', 'fleetwright', chart, '--namespace', 'fleetwright', '--create-namespace')).toMatchObject(
    { code: 0 },
  );
  expect((await hub.client.get(Deployment.named('fleetwright', 'fleetwright'))).spec.replicas).toBe(2);

  // No pod runs here, so two processes stand in for the replicas, with the chart's config and token.
  const { token } = await requestToken(hub.client, ServiceAccount.named('fleetwright', 'fleetwright'), 3600);
  const env = {
    KUBECONFIG: await file(
      'pod.kubeconfig',
      renderKubeconfig({ server: hub.endpoint.server, ca: hub.endpoint.ca, token }),
    ),
    TEMPORAL_ADDRESS: temporal.address,
  };
  const rendered = parseYaml(
    (await hub.client.get(ConfigMap.named('fleetwright', 'fleetwright'))).data['fleetwright.yaml'],
    'the ConfigMap',
  );
  expect(
    await fleetwright(['doctor', '--config', await file('chart.json', JSON.stringify(rendered))], { env }).done,
  ).toMatchObject({ code: 0 });
  const local = await file('local.json', JSON.stringify({ ...rendered, api: { listen: '127.0.0.1:0' } }));
  const replicas = [1, 2].map(() => fleetwright(['run', '--config', local], { env }));
  sandbox.own(() => Promise.all(replicas.map((replica) => replica.stop('SIGKILL'))));
  await Promise.all(replicas.map((replica) => logged(replica, 'started')));

  const client = await connectTemporal({ namespace: 'default', connectionOptions: { address: temporal.address } });
  sandbox.own(() => client.connection.close());
  const reach = (ids, phase) =>
    Promise.all(
      ids.map((id) =>
        eventually(
          async () => expect(await statusOf(client, id)).toMatchObject(phase ? { phase } : { health: 'Ready' }),
          120_000,
        ),
      ),
    );
  const fleet = new Fleet(client, dependenciesOn(hub.client, { namespace: 'fleetwright', clusterSelector: {} }));
  await Promise.all(SCENES.map((scene) => scene.play({ ...stage, fleet, reach, say: () => {} })));

  for (const { name } of stage.clusters) await fleet.request(name, { name: 'detach' }, 'the test');
  await reach(
    stage.clusters.map(({ name }) => `import:${name}`),
    'Detached',
  );
  expect(
    replicas
      .flatMap((replica) => replica.stderr.split('\n'))
      .filter((line) => /Permission denied|"level":"error"/.test(line)),
  ).toEqual([]);
}, 400_000);
