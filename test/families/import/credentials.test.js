import { chmod } from 'node:fs/promises';
import { Klusterlet } from '../../../activities/import/kinds.ts';
import { AUTO_IMPORT_SECRET, importSecretOf } from '../../../activities/import/names.ts';
import { ManagedCluster, ManifestWork } from '../../../activities/shared/ocm.ts';
import { setConditions } from '../../../kube/conditions.ts';
import { installCrd, minimalCrd } from '../../../kube/crd.ts';
import { CustomResourceDefinition, Namespace, Secret } from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { rule } from '../../../kube/rbac.ts';
import { parseManifests } from '../../../kube/yaml.ts';
import { KlusterletConfig } from '../../../activities/import/kinds.ts';
import { startDryRunProxy } from '../../../sandbox/dry-run-proxy.ts';
import { KlusterletStandIn } from '../../../sandbox/stand-ins/klusterlet.ts';
import { eventually } from '../../support/eventually.js';
import {
  addAutoImportSecret,
  addCluster,
  APPLIED,
  bootstrapOf,
  clusterOn,
  importConditionOf,
  importConfig,
  IMPORTED,
  importManifestsOf,
} from '../../support/import.js';
import { useWorld } from '../../support/world.js';

const KEEP = 'managedcluster-import-controller.open-cluster-management.io/keeping-auto-import-secret';

let emptyClusters, kubeconfig, server, token, ca;
const world = useWorld(
  { crds: [minimalCrd(KlusterletConfig)], clusters: { east: {}, blank: { controllers: false } } },
  async () => {
    emptyClusters = await startDryRunProxy(world.clusters.blank);
    world.sandbox.own(emptyClusters.stop);
    ({ server, token, ca } = emptyClusters.endpoint);
    kubeconfig = renderKubeconfig(emptyClusters.endpoint);
    await world.run(importConfig(world));
  },
);

const autoImportSecretOf = (name) => world.hub.get(Secret.named(AUTO_IMPORT_SECRET, name));

function startAgent(cluster) {
  const agent = new KlusterletStandIn(cluster).start();
  world.sandbox.own(() => agent.stop());
}

describe('auto-import-secret', () => {
  test.each([
    ['typed-kubeconfig', 'auto-import/kubeconfig', () => ({ kubeconfig })],
    ['typed-token', 'auto-import/kubetoken', () => ({ server: `${server}/`, token: `${token}\n`, 'ca.crt': ca })],
    ['opaque-kubeconfig', 'Opaque', () => ({ kubeconfig, token: 'ignored', server: 'ignored', autoImportRetry: '1' })],
    ['opaque-token', 'Opaque', () => ({ server, token, 'insecure-skip-tls-verify': 'true' })],
  ])('as %s is used, recorded and deleted', async (name, type, values) => {
    await addAutoImportSecret(world, name, values(), { type });
    await addCluster(world, name);

    await world.reach(`import:${name}`, APPLIED);
    expect(await autoImportSecretOf(name)).toBeUndefined();
    expect((await clusterOn(world, name)).spec.managedClusterClientConfigs).toEqual([{ url: server }]);
  });

  test.each([
    ['no-ca', 'Opaque', () => ({ server, token }), 'TLS certificate not trusted'],
    ['plain-http', 'Opaque', () => ({ server: server.replace('https', 'http'), token }), 'Invalid kubeconfig'],
    ['wrong-key', 'auto-import/kubetoken', () => ({ kubeconfig }), 'Invalid credentials'],
    ['wrong-type', 'example.com/other', () => ({ kubeconfig }), 'Invalid credentials'],
  ])('that is unusable (%s) is named and kept', async (name, type, values, cause) => {
    await addAutoImportSecret(world, name, values(), { type });
    await addCluster(world, name);

    await world.reach(`import:${name}`, {
      phase: 'ImportFailed',
      cause,
      blockedBy: `Secret ${name}/auto-import-secret`,
    });
    expect(await autoImportSecretOf(name)).toBeDefined();
  });

  test('stays when annotated so, and is not applied twice', async () => {
    await addAutoImportSecret(world, 'kept', { kubeconfig }, { annotations: { [KEEP]: '' } });
    await addCluster(world, 'kept');
    await world.reach('import:kept', APPLIED);
    const requests = emptyClusters.requests.length;

    await world.pass('import:kept');

    expect(await autoImportSecretOf('kept')).toBeDefined();
    expect(emptyClusters.requests).toHaveLength(requests);
  });

  test('from a restore applies only the bootstrap Secret', async () => {
    const before = emptyClusters.requests.length;
    await addAutoImportSecret(
      world,
      'restored',
      { kubeconfig },
      { labels: { 'cluster.open-cluster-management.io/restore-auto-import-secret': 'true' } },
    );
    await addCluster(world, 'restored');

    await world.reach('import:restored', APPLIED);
    const secrets = '/api/v1/namespaces/open-cluster-management-agent/secrets';
    expect(emptyClusters.requests.slice(before)).toEqual([
      `GET ${secrets}/bootstrap-hub-kubeconfig`,
      `POST ${secrets}`,
    ]);
  });
});

describe('a cluster that Fleetwright does not handle', () => {
  const usingConfig = async (name, spec) => {
    await world.hub.create({ ...KlusterletConfig.named(name), spec });
    return { annotations: { 'agent.open-cluster-management.io/klusterlet-config': name } };
  };
  test.each([
    [
      'hosted',
      'Hosted mode',
      () => ({ annotations: { 'import.open-cluster-management.io/klusterlet-deploy-mode': 'Hosted' } }),
    ],
    [
      'rosa',
      'ROSA credentials',
      () =>
        addAutoImportSecret(world, 'rosa', { cluster_id: 'a', api_token: 'b' }, { type: 'auto-import/rosa' }).then(
          () => ({}),
        ),
    ],
    ['grpc', 'gRPC registration', () => usingConfig('grpc', { registrationDriver: { authType: 'grpc' } })],
    [
      'proxied',
      'Unsupported KlusterletConfig',
      () => usingConfig('proxied', { hubKubeAPIServerConfig: { proxyURL: 'https://proxy.example' } }),
    ],
    ['managed-clusters', 'Unusable cluster name', () => ({})],
  ])('(%s) says so and is left alone', async (name, cause, prepare) => {
    await addCluster(world, name, await prepare());

    await world.reach(`import:${name}`, { phase: 'Unsupported', cause });
    expect(await importConditionOf(world, name)).toBeUndefined();
    expect(await world.hub.get(importSecretOf(name))).toBeUndefined();

    await world.signalWorkflow(`import:${name}`, 'detach');
    await world.reach(`import:${name}`, { phase: 'Unsupported', message: expect.stringContaining('not detached') });
  });

  test('includes one whose agent another controller gave mirrored images', async () => {
    await world.hub.create(Namespace.named('mirrored'));
    await world.hub.create(importSecretOf('mirrored'));
    await addCluster(world, 'mirrored', { annotations: { 'open-cluster-management.io/image-registries': '{}' } });

    await world.reach('import:mirrored', { phase: 'Unsupported', cause: 'Registry mirrors' });
  });

  test("does not include one that only chooses the hub's URL", async () => {
    await addCluster(
      world,
      'own-url',
      await usingConfig('own-url', { hubKubeAPIServerConfig: { url: 'https://near.example:6443' } }),
    );
    await eventually(async () =>
      expect(bootstrapOf(await importManifestsOf(world, 'own-url')).server).toBe('https://near.example:6443'),
    );
  });

  test('includes one that joined by other means, until an import is asked for', async () => {
    const cluster = await addCluster(world, 'clusteradm');
    await world.reach('import:clusteradm', { phase: 'Waiting' });
    await setConditions(world.hub, cluster, {
      type: 'ManagedClusterJoined',
      status: 'True',
      reason: 'Joined',
      message: '',
    });
    await world.reach('import:clusteradm', { phase: 'JoinedByOtherMeans' });
    expect(await world.hub.list(ManifestWork, { namespace: 'clusteradm' })).toEqual([]);

    await world.annotate(cluster, { 'import.open-cluster-management.io/immediate-import': '' });
    await eventually(async () =>
      expect(await world.hub.list(ManifestWork, { namespace: 'clusteradm' })).toHaveLength(2),
    );
  });
});

test('the hub imports itself with its own credentials, and keeps a fuller Klusterlet CRD', async () => {
  const fuller = minimalCrd(Klusterlet, {
    spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, description: 'fuller' },
  });
  await installCrd(world.hub, fuller);
  startAgent(world.hubCluster);

  await addCluster(world, 'self', { labels: { 'local-cluster': 'TRUE' } });

  await world.reach('import:self', IMPORTED);
  expect(bootstrapOf(await importManifestsOf(world, 'self'))).toMatchObject({
    server: 'https://kubernetes.default.svc:443',
    'certificate-authority': '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt',
  });
  expect((await world.hub.get(fuller)).spec.versions).toEqual(fuller.spec.versions);
});

describe('fleetwright import', () => {
  async function pluginKubeconfig(name, endpoint) {
    const credential = {
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      status: { token: endpoint.token },
    };
    await chmod(await world.file(`#!/bin/sh\necho '${JSON.stringify(credential)}'\n`, `${name}-plugin`), 0o755);
    await world.file(endpoint.ca, `${name}-ca.pem`);
    return world.file(
      [
        '\uFEFF# as a cloud CLI would write it',
        'current-context: other',
        `clusters: [{name: c, cluster: {server: "${endpoint.server}", certificate-authority: ${name}-ca.pem}}]`,
        `users: [{name: admin, user: {exec: {apiVersion: ${credential.apiVersion}, command: ./${name}-plugin}}}, {name: other, user: {token: other-secret}}]`,
        'contexts: [{name: wanted, context: {cluster: c, user: admin}}, {name: other, context: {cluster: c, user: other}}]',
      ].join('\r\n'),
      `${name}.kubeconfig`,
    );
  }

  test('runs the plugin and reads the files on this machine, and waits until the cluster is imported', async () => {
    const { east } = world.clusters;
    const file = await pluginKubeconfig('east', {
      ...east.endpoint,
      token: await world.tokenFor('cloud', [rule('*', ['*'], ['*'])], east),
    });
    startAgent(east);

    const result = await world.cli(
      'import',
      'east',
      '--cluster-kubeconfig',
      file,
      '--context',
      'wanted',
      '--label',
      'env=prod',
      '--wait',
    );

    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/east +imported/) });
    const cluster = await clusterOn(world, 'east');
    expect(cluster).toMatchObject({ metadata: { labels: { env: 'prod' } }, spec: { hubAcceptsClient: true } });
    expect((await world.hub.get(Namespace.named('east'))).metadata.annotations['fleetwright.io/created-for']).toBe(
      cluster.metadata.uid,
    );
    expect((await world.cli('import', 'east', '--cluster-kubeconfig', file, '--context', 'wanted')).stdout).toMatch(
      /already imported/,
    );
    expect(await autoImportSecretOf('east')).toBeUndefined();
  });

  test('reports a credential that is added after the import', async () => {
    await addAutoImportSecret(world, 'east', { kubeconfig });
    await world.reach('import:east', {
      ...IMPORTED,
      facts: { notes: [expect.stringContaining('auto-import-secret is not used')] },
    });
  });

  test('takes a file of clusters, and gives each its own result', async () => {
    await pluginKubeconfig('many', emptyClusters.endpoint);
    const file = await world.file(`clusters:
  - &first {name: one, kubeconfig: many.kubeconfig, context: wanted, labels: {tier: edge}}
  - {<<: *first, name: two}
  - {name: three, kubeconfig: missing.kubeconfig}
---
`);

    const { code, stdout } = await world.cli('import', '--file', file, '--label', 'batch=7', '-o', 'json');

    expect(code).toBe(1);
    expect(JSON.parse(stdout).items).toEqual([
      { name: 'one', result: 'registered' },
      { name: 'two', result: 'registered' },
      { name: 'three', result: 'failed', message: expect.stringContaining('missing.kubeconfig') },
    ]);
    await world.reach('import:two', APPLIED);
    expect((await clusterOn(world, 'two')).metadata.labels).toMatchObject({ tier: 'edge', batch: '7' });
    expect(await clusterOn(world, 'three')).toBeUndefined();
  });

  test('with --wait fails with the cause when the import does not finish', async () => {
    const file = await world.file(renderKubeconfig({ server, ca, token: 'wrong' }));
    const args = ['import', 'refused', '--cluster-kubeconfig', file];
    await world.cli(...args);
    await world.reach('import:refused', { cause: 'Credentials rejected' });

    const result = await world.cli(...args, '--wait', '--timeout', '3s');

    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/refused +failed +Credentials rejected/) });
  });

  test('with --print emits manifests that a cluster accepts', async () => {
    const { stdout } = await world.cli('import', 'air-gapped', '--print');

    const manifests = parseManifests(stdout, 'the output');
    expect([manifests[0].kind, manifests.at(-1).kind]).toEqual([CustomResourceDefinition.kind, 'Klusterlet']);
    for (const manifest of manifests) await world.clusters.blank.client.serverSideApply(manifest, { dryRun: true });
    expect(bootstrapOf(manifests).server).toBe(world.hubCluster.endpoint.server);
    await world.reach('import:air-gapped', { phase: 'Waiting', cause: 'No credentials' });
  });

  test.each([
    [['Not_A_Name'], /at most 63 lower-case/],
    [['a', '--label', 'oops'], /not key=value/],
    [['a', '--context', 'x'], /needs --cluster-kubeconfig/],
    [[], /either a cluster name or --file/],
  ])('refuses %j', async (args, message) => {
    expect(await world.cli('import', ...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(await clusterOn(world, 'a')).toBeUndefined();
  });
});

test('REST imports a cluster only for a caller who could do each part of it, and only with inline credentials', async () => {
  const rules = [
    rule('cluster.open-cluster-management.io', ['managedclusters'], ['*']),
    rule('', ['secrets', 'namespaces'], ['*']),
  ];
  const cannotAccept = await world.tokenFor('cannot-accept', rules);
  const importer = await world.tokenFor('importer', [
    ...rules,
    rule('register.open-cluster-management.io', ['managedclusters/accept'], ['update']),
  ]);
  const post = (caller, body) =>
    world.rest('POST', '/v1/clusters', { token: caller, body: { name: 'by-rest', kubeconfig, ...body } });

  expect(await post(cannotAccept)).toMatchObject({
    status: 403,
    body: { detail: expect.stringContaining('managedclusters/accept') },
  });
  expect((await post(importer, { labels: { 'cluster.open-cluster-management.io/clusterset': 'prod' } })).status).toBe(
    403,
  );
  expect((await post(importer, { kubeconfig: kubeconfig.replace('"token"', '"tokenFile"') })).status).toBe(400);
  expect(await world.hub.get(ManagedCluster.named('by-rest'))).toBeUndefined();

  expect(await post(importer)).toEqual({ status: 202, body: { id: 'import:by-rest', result: 'registered' } });
  await world.reach('import:by-rest', APPLIED);
  expect((await world.rest('GET', '/v1/clusters/by-rest/manifests', { token: importer })).body).toContain(
    '"kind":"Klusterlet"',
  );
});
