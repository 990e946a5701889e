import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PULL_SECRET } from '../../activities/import/klusterlet-rbac.ts';
import { ManagedCluster, ManagedClusterAddOn } from '../../activities/shared/ocm.ts';
import { installCrd } from '../../kube/crd.ts';
import { ignoring } from '../../kube/errors.ts';
import { CustomResourceDefinition, Deployment, Namespace, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { isDeleting } from '../../kube/objects.ts';
import { requestToken } from '../../kube/rbac.ts';
import { freePort } from '../../sandbox/server-process.ts';
import { control } from '../../sandbox/stand-ins/controller.ts';
import { standInForDeployments } from '../../sandbox/stand-ins/deployments.ts';
import { upstreamManifests } from '../../sandbox/upstream.ts';
import { registerCluster } from '../../starters/operations/register-cluster.ts';
import { launch } from './fleetwright.js';
import { useWorld } from './world.js';

const OCM_PROGRAMS = ['/registration-operator', '/registration', '/work'];
const SYNC_MS = 300;

/** Runs one of OCM's programs on loopback, until the world stops. */
async function runProgram(world, [program, ...args], kubeconfigFile, namespace) {
  const folder = process.env.FLEETWRIGHT_OCM_BIN;
  if (!folder) throw new Error("Set FLEETWRIGHT_OCM_BIN to the folder with OCM's programs (see docs/development.md)");
  const common = [
    `--kubeconfig=${kubeconfigFile}`,
    `--namespace=${namespace}`,
    `--listen=127.0.0.1:${await freePort()}`,
    '--disable-leader-election',
  ];
  const running = launch(join(folder, program), [...args, ...common], { env: { TMPDIR: world.sandbox.directory } });
  void running.done.then(() => (running.hasEnded = true));
  world.sandbox.own(() => running.stop('SIGKILL'));
  world.ocmPrograms.push(Object.assign(running, { name: `${program} ${args[0]}` }));
  return running;
}

/** Starts OCM's registration controller on the hub, in place of any that is running. */
export async function runRegistrationHub(world, { resourceCleanup = true } = {}) {
  await world.ocmHub?.stop('SIGKILL');
  const command = ['registration', 'controller', `--feature-gates=ResourceCleanup=${resourceCleanup}`];
  world.ocmHub = await runProgram(world, command, world.hubCluster.kubeconfigFile, 'default');
}

async function mountSecrets(client, { metadata, spec }, root) {
  const { volumes = [], containers } = spec.template.spec;
  for (const { name, mountPath } of containers[0].volumeMounts ?? []) {
    await mkdir(root + mountPath, { recursive: true });
    const secretName = volumes.find((volume) => volume.name === name).secret?.secretName;
    const secret = secretName && (await client.get(Secret.named(secretName, metadata.namespace)));
    for (const [key, value] of Object.entries(secret?.data ?? {})) {
      await writeFile(join(root, 'partial'), Buffer.from(value, 'base64'));
      await rename(join(root, 'partial'), join(root + mountPath, key));
    }
  }
}

/** Outside a pod the operator assumes that it lives here, and deletes the agent's pull secret if it finds none to copy. */
async function copyPullSecretForOperator(client, namespace) {
  const { type, data } = await client.get(Secret.named(PULL_SECRET, namespace));
  await ignoring([409], client.create(Namespace.named('open-cluster-management')));
  await ignoring([409], client.create({ ...Secret.named(PULL_SECRET, 'open-cluster-management'), type, data }));
}

/**
 * A stand-in for the kubelet: runs each Deployment of an OCM program as a plain process, with the Deployment's own
 * arguments, Secrets and service account. So the programs have exactly the permissions that were granted to them.
 */
function standInForKubelet(world, cluster) {
  const pods = new Map();
  control(cluster.client, Deployment, { signal: world.signal }, async (deployment, isGone) => {
    const { name, namespace, uid } = deployment.metadata;
    const key = `${namespace}/${name}`;
    if (isGone || isDeleting(deployment)) return void (await pods.get(key)?.stop('SIGKILL'));
    const { serviceAccountName, containers } = deployment.spec.template.spec;
    if (!OCM_PROGRAMS.includes(containers[0].args?.[0])) return undefined;

    const root = join(world.sandbox.directory, `pod-${uid}`);
    await mountSecrets(cluster.client, deployment, root);
    if (pods.get(key)?.hasEnded ?? !pods.has(key)) {
      const { token } = await requestToken(cluster.client, ServiceAccount.named(serviceAccountName, namespace), 3600);
      const kubeconfig = await world.file(
        renderKubeconfig({ server: cluster.endpoint.server, ca: cluster.endpoint.ca, token }),
      );
      const args = containers[0].args.map((arg) => arg.replace('=/spoke/', `=${root}/spoke/`));
      if (args[1] === 'klusterlet') await copyPullSecretForOperator(cluster.client, namespace);
      if (args[1] === 'agent') args.push(`--hub-kubeconfig-dir=${root}/spoke/hub-kubeconfig`);
      if (args[1] === 'agent' && args[0] !== '/registration') args.push('--status-sync-interval=1s');
      pods.set(key, await runProgram(world, args, kubeconfig, namespace));
    }
    return SYNC_MS;
  });
}

/** Current OCM reads add-ons as v1beta1. Without its conversion webhook, that is served as a second name for the old schema. */
async function completeHubApis({ hub }) {
  for (const plural of ['managedclustersets', 'managedclustersetbindings']) {
    await installCrd(hub, (await upstreamManifests('crds', `${plural}.cluster.open-cluster-management.io.yaml`))[0]);
  }
  const crd = await hub.get(
    CustomResourceDefinition.named(`${ManagedClusterAddOn.plural}.addon.open-cluster-management.io`),
  );
  const [version] = crd.spec.versions;
  await hub.patch(crd, { spec: { versions: [version, { ...version, name: 'v1beta1', storage: false }] } });
}

/** A world in which OCM's real programs take the place of the stand-ins. Other Deployments are marked ready. */
export function useOcmWorld(options, setUp) {
  return useWorld({ ...options, standIns: false }, async (world) => {
    world.ocmPrograms = [];
    await completeHubApis(world);
    await runRegistrationHub(world);
    for (const cluster of Object.values(world.clusters)) {
      standInForKubelet(world, cluster);
      standInForDeployments(cluster.client, world.signal);
    }
    await setUp?.(world);
  });
}

/** Imports one of the world's clusters through a running Fleetwright, whose config must have an `import` section. */
export async function importRealCluster(world, name, { labels, annotations, cluster = world.clusters[name] } = {}) {
  await world.hub.create({
    ...ManagedCluster.named(name, undefined, { annotations }),
    spec: { hubAcceptsClient: false, leaseDurationSeconds: 30 },
  });
  await registerCluster(world.hub, { name, labels, kubeconfig: renderKubeconfig(cluster.endpoint) });
  await world.reach(`import:${name}`, { phase: 'Imported', health: 'Ready' }, 120_000).catch((error) => {
    error.message += world.ocmPrograms
      .map((program) => `\n--- ${program.name}\n${program.stderr.replace(/.*cafile.*\n/g, '').slice(-2000)}`)
      .join('');
    throw error;
  });
}
