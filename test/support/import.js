import { AUTO_IMPORT_SECRET, importSecretOf } from '../../activities/import/names.ts';
import { IMPORT_CONDITION } from '../../activities/import/progress.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { ignoring } from '../../kube/errors.ts';
import { Namespace, Secret, secretText } from '../../kube/kinds.ts';
import { toBase64 } from '../../kube/objects.ts';
import { parseManifests, parseYaml } from '../../kube/yaml.ts';

export const APPLIED = { phase: 'ManifestsApplied' };
export const IMPORTED = { phase: 'Imported', health: 'Ready' };

export const importConfig = (world, settings) => ({
  import: { hubUrl: world.hubCluster.endpoint.server, ...settings },
});
export const encoded = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, text]) => [key, toBase64(text)]));
export const clusterOn = (world, name) => world.hub.get(ManagedCluster.named(name));
export const importConditionOf = async (world, name) => conditionOf(await clusterOn(world, name), IMPORT_CONDITION);

export async function addCluster(world, name, metadata) {
  await ignoring([409], world.hub.create(Namespace.named(name)));
  return world.hub.create({ ...ManagedCluster.named(name, undefined, metadata), spec: { hubAcceptsClient: true } });
}

export async function addAutoImportSecret(world, name, values, { type = 'Opaque', ...metadata } = {}) {
  await ignoring([409], world.hub.create(Namespace.named(name)));
  return world.hub.create({ ...Secret.named(AUTO_IMPORT_SECRET, name, metadata), type, data: encoded(values) });
}

export async function importManifestsOf(world, name) {
  return parseManifests(secretText(await world.hub.get(importSecretOf(name)), 'import.yaml') ?? '', 'import.yaml');
}

/** The server and token in the bootstrap kubeconfig among `manifests`. */
export function bootstrapOf(manifests) {
  const secret = manifests.find(({ metadata }) => metadata.name === 'bootstrap-hub-kubeconfig');
  const { clusters, users } = parseYaml(secretText(secret, 'kubeconfig'), 'kubeconfig');
  return { entryName: clusters[0].name, ...clusters[0].cluster, ...users[0].user };
}
