import { readFile } from 'node:fs/promises';
import { hubInstallConfigSchema } from '../../activities/hub-install/config.ts';
import { HUB_NAMESPACE, MARKETPLACE_NAMESPACE } from '../../activities/hub-install/names.ts';
import { renderHubWork, renderOperatorWork } from '../../activities/hub-install/render.ts';
import { ManagedCluster, ManifestWork } from '../../activities/shared/ocm.ts';
import { Namespace } from '../../kube/kinds.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { HUB_CRD, OLM_CRDS } from '../../sandbox/stand-ins/olm.ts';
import { upstreamManifests } from '../../sandbox/upstream.ts';
import { credentialsOf } from '../support/hub-install.js';

const example = parseYaml(
  await readFile(new URL('../../examples/hub-install.yaml', import.meta.url), 'utf8'),
  'example',
);
const plain = {
  agentNamespace: 'open-cluster-management-agent',
  pin: { channel: 'release-2.14', source: 'redhat-operators', startingCSV: 'advanced-cluster-management.v2.14.0' },
};
const BLUEPRINTS = {
  'a release': plain,
  'a snapshot with a pull secret': {
    ...plain,
    pin: { channel: 'release-2.15', source: 'acm-custom-registry' },
    snapshot: { tag: 'nightly', engineChannel: 'stable-2.10', registry: 'quay.io/stolostron' },
    pullSecret: { name: 'pull', credentials: credentialsOf('password') },
  },
  "the example's hub": { ...plain, customHub: hubInstallConfigSchema.parse(example.hubInstall).multiClusterHub },
};

let sandbox, client;
beforeAll(async () => {
  const names = [...OLM_CRDS, HUB_CRD].map(({ metadata }) => metadata.name);
  const files = [...names, `${ManifestWork.plural}.work.open-cluster-management.io`];
  const crds = (await Promise.all(files.map((name) => upstreamManifests('crds', `${name}.yaml`)))).flat();
  sandbox = await Sandbox.create();
  ({ client } = await sandbox.addCluster('east', { crds, controllers: false }));
  for (const name of ['east', HUB_NAMESPACE, MARKETPLACE_NAMESPACE]) await client.create(Namespace.named(name));
});
afterAll(() => sandbox.stop());

async function createStrictly(object) {
  const path = await client.collectionPath(object, object.metadata.namespace);
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  return client.request({ method: 'POST', path, action: `create ${object.kind}`, query, body: object });
}

test.each(Object.keys(BLUEPRINTS))('the real CRDs accept every field rendered for %s', async (name) => {
  const works = [renderOperatorWork, renderHubWork].map((render) =>
    render(ManagedCluster.named('east'), BLUEPRINTS[name]),
  );
  const objects = [...works, ...works.flatMap(({ spec }) => spec.workload.manifests)];
  for (const object of objects.filter(({ kind }) => kind !== 'Namespace'))
    expect(await createStrictly(object)).toMatchObject(JSON.parse(JSON.stringify(object)));
});

test('they refuse a field that they do not know', async () => {
  const [hub] = renderHubWork(ManagedCluster.named('east'), plain).spec.workload.manifests;
  await expect(createStrictly({ ...hub, spec: { disableHubSelfManagment: true } })).rejects.toThrow('unknown field');
});
