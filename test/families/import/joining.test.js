import { ApiServerConfig, MultiClusterEngine } from '../../../activities/import/kinds.ts';
import { bootstrapAccountOf, crdWorkOf, importSecretOf, klusterletWorkOf } from '../../../activities/import/names.ts';
import { ManagedCluster } from '../../../activities/shared/ocm.ts';
import { Infrastructure } from '../../../activities/shared/openshift.ts';
import { setConditions } from '../../../kube/conditions.ts';
import { installCrd, minimalCrd } from '../../../kube/crd.ts';
import {
  CertificateSigningRequest,
  ConfigMap,
  Namespace,
  Secret,
  secretText,
  ServiceAccount,
} from '../../../kube/kinds.ts';
import { renderKubeconfig } from '../../../kube/kubeconfig.ts';
import { fromBase64, timestamp, toBase64 } from '../../../kube/objects.ts';
import { startDryRunProxy } from '../../../sandbox/dry-run-proxy.ts';
import { addHiveCluster } from '../../../sandbox/hive.ts';
import { newAuthority, newCertificateRequest } from '../../../sandbox/pki.ts';
import { eventually } from '../../support/eventually.js';
import {
  addCluster,
  APPLIED,
  bootstrapOf,
  clusterOn,
  encoded,
  importConditionOf,
  importConfig,
  importManifestsOf,
} from '../../support/import.js';
import { summaryOf, useWorld } from '../../support/world.js';

const GROUP = 'system:open-cluster-management';

let emptyClusters;
const world = useWorld({ crds: [minimalCrd(Infrastructure), minimalCrd(ApiServerConfig)] }, async () => {
  emptyClusters = await startDryRunProxy(world.hubCluster);
  world.sandbox.own(emptyClusters.stop);
  await world.run(importConfig(world));
});

const hive = (name) => addHiveCluster(world.hub, { name, kubeconfig: renderKubeconfig(emptyClusters.endpoint) });
const bootstrap = async (name) => bootstrapOf(await importManifestsOf(world, name));
const clientWith = (token) =>
  world.connect({ server: world.hubCluster.endpoint.server, ca: world.hubCluster.endpoint.ca, token });
const isApproved = async (name) =>
  (await world.hub.get(CertificateSigningRequest.named(name))).status.conditions?.some(
    ({ type }) => type === 'Approved',
  ) ?? false;

async function appliedCluster(name) {
  await hive(name);
  await world.reach(`import:${name}`, APPLIED);
}

async function submit(client, name, { cluster = 'c1', subject, alter = (pem) => pem, ...spec } = {}) {
  const { request } = await newCertificateRequest({
    commonName: `${GROUP}:${cluster}:agent`,
    organisations: [`${GROUP}:${cluster}`],
    ...subject,
  });
  await client.create({
    ...CertificateSigningRequest.named(name, undefined, {
      labels: { 'open-cluster-management.io/cluster-name': cluster },
    }),
    spec: {
      request: toBase64(alter(request)),
      signerName: 'kubernetes.io/kube-apiserver-client',
      usages: ['client auth'],
      ...spec,
    },
  });
}

describe('joining', () => {
  test("only a CSR for the cluster's own identity is approved; each other stays pending with its reason", async () => {
    await Promise.all(['c1', 'c10'].map(appliedCluster));
    const agent = clientWith((await bootstrap('c1')).token);
    const refused = {
      'other-cluster': [
        { subject: { commonName: `${GROUP}:c10:agent`, organisations: [`${GROUP}:c10`] } },
        'organisation',
      ],
      'extra-group': [{ subject: { organisations: [`${GROUP}:c1`, 'cluster-admins'] } }, 'organisation'],
      'other-name': [{ subject: { commonName: `${GROUP}:c10:agent` } }, 'common name'],
      'addon-name': [{ subject: { commonName: `${GROUP}:c1:addon:x` } }, 'common name'],
      'other-signer': [{ signerName: 'example.com/signer' }, 'signer'],
      serving: [{ usages: ['client auth', 'server auth'] }, 'usages'],
      'two-blocks': [{ alter: (pem) => `${pem}\n${pem}` }, 'one PEM'],
    };
    for (const [name, [options]] of Object.entries(refused)) await submit(agent, name, options);
    await submit(clientWith((await bootstrap('c10')).token), 'other-requester');
    refused['other-requester'] = [{}, 'not requested by'];
    await submit(agent, 'valid');

    const reasons = Object.entries(refused).map(([name, [, reason]]) =>
      expect.stringMatching(new RegExp(`^${name}: .*${reason}`)),
    );
    await world.reach('import:c1', { phase: 'Joining', facts: { pendingCsrs: expect.arrayContaining(reasons) } });
    expect((await world.hub.get(CertificateSigningRequest.named('valid'))).status.conditions).toMatchObject([
      { type: 'Approved', reason: 'AutoApprovedByCSRController' },
    ]);
    for (const name of Object.keys(refused))
      expect((await world.hub.get(CertificateSigningRequest.named(name))).status).toEqual({});
  });

  test('status tells joined from available, and a stale Available completes nothing', async () => {
    const report = (reference, type, fields) =>
      setConditions(world.hub, reference, { type, status: 'True', reason: 'Test', message: '', ...fields });
    await report(ManagedCluster.named('c1'), 'ManagedClusterJoined');
    await world.reach('import:c1', { phase: 'Joined' });

    const { generation } = (await world.hub.get(klusterletWorkOf('c1'))).metadata;
    await report(klusterletWorkOf('c1'), 'Available', { observedGeneration: generation - 1 });
    expect(await world.pass('import:c1')).toMatchObject({ phase: 'Joined' });

    await report(klusterletWorkOf('c1'), 'Available', { observedGeneration: generation });
    await world.reach('import:c1', { phase: 'Imported', health: 'Progressing' });
    await report(ManagedCluster.named('c1'), 'ManagedClusterConditionAvailable');
    await world.reach('import:c1', { phase: 'Imported', step: 'Available', health: 'Ready' });
    await report(ManagedCluster.named('c1'), 'ManagedClusterConditionAvailable', { status: 'Unknown' });
    await world.reach('import:c1', { phase: 'Imported', health: 'Stuck', cause: 'Cluster unreachable' });
  });

  test('a CSR is not approved under a pause, but afterwards', async () => {
    await world.cli('pause', 'c10');
    await submit(clientWith((await bootstrap('c10')).token), 'during-pause', { cluster: 'c10' });
    await world.pass('import:c10');
    expect(await isApproved('during-pause')).toBe(false);

    await world.signalWorkflow('import:c10', 'wake');
    await world.annotate(ManagedCluster.named('c10'), { 'fleetwright.io/paused': null });
    await eventually(async () => expect(await isApproved('during-pause')).toBe(true));
  });

  test('long names that share their first 50 characters get separate identities', async () => {
    const names = ['a', 'b'].map((end) => `${'x'.repeat(62)}${end}`);
    await Promise.all(names.map(appliedCluster));
    await submit(clientWith((await bootstrap(names[0])).token), 'neighbour', { cluster: names[1] });

    await world.reach(`import:${names[1]}`, { facts: { pendingCsrs: [expect.stringContaining('not requested by')] } });
  });
});

describe('the bootstrap token', () => {
  const expirationOf = async (name) => secretText(await world.hub.get(importSecretOf(name)), 'expiration');
  const setLife = (name, from, to) =>
    world.hub.patch(importSecretOf(name), { data: encoded({ creation: timestamp(from), expiration: timestamp(to) }) });
  const tokenChanges = (name, old) =>
    eventually(async () => {
      const { token } = await bootstrap(name);
      expect(token).not.toBe(old);
      await clientWith(token).list(CertificateSigningRequest);
      return token;
    });

  test('lasts 360 days, shows its expiry, and is renewed by a timer when a fifth is left', async () => {
    await appliedCluster('renewed');
    const { token } = await bootstrap('renewed');
    const expiry = Date.parse((await world.status('import:renewed')).facts.tokenExpires);
    expect(expiry).toBe(Date.parse(await expirationOf('renewed')));
    expect(Math.round((expiry - Date.now()) / 86_400_000)).toBe(360);

    await setLife('renewed', Date.now() - 388_000, Date.now() + 112_000);

    const fresh = await tokenChanges('renewed', token);
    const events = await world.history('import:renewed');
    const firedTimers = events
      .flatMap((event) => event.timerFiredEventAttributes ?? [])
      .map(({ startedEventId }) => summaryOf(events[Number(startedEventId) - 1]));
    expect(firedTimers).toContain('"Renew the bootstrap token"');
    await eventually(async () =>
      expect(bootstrapOf((await world.hub.get(klusterletWorkOf('renewed'))).spec.workload.manifests).token).toBe(fresh),
    );
  });

  test('that expires under a pause shows so, and is replaced after it even if its Secret is gone', async () => {
    await appliedCluster('expired');
    const { token } = await bootstrap('expired');
    await world.cli('pause', 'import:expired');
    await setLife('expired', Date.UTC(2020, 0), Date.UTC(2021, 0));
    await world.reach('import:expired', { health: 'Paused', facts: { tokenExpires: '2021-01-01T00:00:00.000Z' } });
    await world.hub.delete(await world.hub.get(importSecretOf('expired')));

    await world.signalWorkflow('import:expired', 'resume');

    const fresh = await tokenChanges('expired', token);
    await world.reach('import:expired', APPLIED);
    for (const secret of [token, fresh]) expect(await world.everythingRecorded()).not.toContain(secret);
  });

  test('is replaced when its account is', async () => {
    const { token } = await bootstrap('expired');
    await world.hub.delete(await world.hub.get(bootstrapAccountOf('expired')));
    expect(await tokenChanges('expired', token)).toEqual(expect.any(String));
  });

  test('is the legacy one where the account has a token Secret', async () => {
    const { name, uid } = (await world.hub.get(bootstrapAccountOf('renewed'))).metadata;
    const token = `header.${Buffer.from(JSON.stringify({ 'kubernetes.io/serviceaccount/service-account.uid': uid })).toString('base64url')}.signature`;
    await world.hub.create({
      ...Secret.named(`${name}-token-abc`, 'renewed', { annotations: { 'kubernetes.io/service-account.name': name } }),
      type: 'kubernetes.io/service-account-token',
      data: encoded({ token }),
    });

    await eventually(async () => expect((await bootstrap('renewed')).token).toBe(token));
    expect(await expirationOf('renewed')).toBeUndefined();
  });
});

describe("the hub's address", () => {
  test('is asked for when it is neither configured nor discoverable', async () => {
    await world.service.stop();
    await world.hub.create({
      ...Secret.named('registry', 'fleetwright'),
      data: encoded({ '.dockerconfigjson': '{"auths":{}}' }),
    });
    await world.run({ import: { pullSecret: 'registry', images: { operator: 'mirror.example/operator:1' } } });
    await addCluster(world, 'lost');

    await world.reach('import:lost', {
      cause: 'Hub URL unknown',
      nextAction: expect.stringContaining('import.hubUrl'),
    });
    expect(await importConditionOf(world, 'lost')).toMatchObject({ reason: 'ManagedClusterImportFailed' });
  });

  test('is discovered on OpenShift, and a new URL or CA reaches every cluster', async () => {
    const infrastructure = await world.hub.create({ ...Infrastructure.named('cluster'), spec: {} });
    await world.hub.patch(
      infrastructure,
      { status: { apiServerURL: 'https://api.hub.example:6443' } },
      { subresource: 'status' },
    );
    await world.reach('import:lost', { cause: 'No credentials' });
    const rootCa = (await world.hub.get(ConfigMap.named('kube-root-ca.crt', 'lost'))).data['ca.crt'];
    expect(await bootstrap('lost')).toMatchObject({
      server: 'https://api.hub.example:6443',
      entryName: infrastructure.metadata.uid,
      'certificate-authority-data': toBase64(rootCa),
    });

    await world.hub.create(Namespace.named('openshift-config'));
    const certificate = await world.hub.create({
      ...Secret.named('serving', 'openshift-config'),
      data: encoded({ 'tls.crt': rootCa }),
    });
    await world.hub.create({
      ...ApiServerConfig.named('cluster'),
      spec: {
        servingCerts: { namedCertificates: [{ names: ['*.hub.example'], servingCertificate: { name: 'serving' } }] },
      },
    });
    await world.quiet();
    const { cert } = await newAuthority('rotated');
    await world.hub.patch(certificate, { data: encoded({ 'tls.crt': cert }) });

    for (const name of ['lost', 'c1'])
      await eventually(async () =>
        expect(fromBase64((await bootstrap(name))['certificate-authority-data'])).toBe(cert),
      );
  });

  test('comes with the configured pull secret and images', async () => {
    const manifests = await importManifestsOf(world, 'lost');
    expect(
      secretText(
        manifests.find(({ type }) => type === 'kubernetes.io/dockerconfigjson'),
        '.dockerconfigjson',
      ),
    ).toBe('{"auths":{}}');
    expect(manifests.at(-1).spec.imagePullSpec).toBe('mirror.example/operator:1');
  });
});

describe('on a hub with its own import controller', () => {
  const yaml =
    '\n---\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: theirs\n  namespace: open-cluster-management-agent\n';
  let theirs;

  test("that controller's Secret and works are awaited, applied and never overwritten", async () => {
    await installCrd(world.hub, minimalCrd(MultiClusterEngine));
    await hive('acm');
    await world.reach('import:acm', { cause: 'Klusterlet works missing' });

    const labels = { 'import.open-cluster-management.io/klusterlet-works': 'true' };
    const work = await world.hub.create({
      ...klusterletWorkOf('acm'),
      metadata: { ...klusterletWorkOf('acm').metadata, labels },
      spec: { workload: { manifests: [ServiceAccount.named('theirs', 'default')] } },
    });
    await world.reach('import:acm', { cause: 'Import Secret missing' });
    expect(await importConditionOf(world, 'acm')).toMatchObject({
      reason: 'ManagedClusterImporting',
      message: 'Wait for import secret',
    });

    const secret = await world.hub.create({
      ...importSecretOf('acm'),
      data: encoded({ 'import.yaml': `${yaml}---\nkind: Broken\n` }),
    });
    await world.reach('import:acm', { phase: 'ImportFailed', cause: 'Invalid manifest' });
    theirs = [work, await world.hub.patch(secret, { data: encoded({ 'import.yaml': yaml }) })];
    await world.reach('import:acm', APPLIED);

    expect(emptyClusters.requests).toContain(
      'GET /api/v1/namespaces/open-cluster-management-agent/serviceaccounts/theirs',
    );
    expect(await Promise.all(theirs.map((object) => world.hub.get(object)))).toEqual(theirs);
    expect(await world.hub.get(crdWorkOf('acm'))).toBeUndefined();
    expect((await clusterOn(world, 'acm')).metadata.finalizers.join()).not.toContain('import-controller');
  });

  test('a detach deletes the ManagedCluster and leaves the rest to that controller', async () => {
    await world.signalWorkflow('import:acm', 'detach');

    await world.reach('import:acm', { phase: 'Detached' });
    await eventually(async () => expect(await clusterOn(world, 'acm')).toBeUndefined());
    expect(await world.hub.get(theirs[1])).toEqual(theirs[1]);
  });
});
