import { isRecord, type KubeObject } from '../../kube/objects.ts';
import { isCrd } from './names.ts';

export type Fields = Record<string, unknown>;

/** The maps at a dotted path, through any lists on the way. Manifests are unchecked, so whatever else is there is skipped. */
export function mapsAt(root: unknown, path: string): Fields[] {
  const maps = (values: unknown[]): Fields[] => values.flat().filter(isRecord);
  return path.split('.').reduce((found, name) => maps(found.map((fields) => fields[name])), maps([root]));
}

export function containersOf(object: KubeObject): Fields[] {
  const pods = ['spec.template.spec', 'spec.jobTemplate.spec.template.spec'].flatMap((path) => mapsAt(object, path));
  return [...mapsAt(pods, 'containers'), ...mapsAt(pods, 'initContainers')];
}

/** How the API server reaches each webhook of an object, by the webhook's name. A CRD's one has no name. */
export function clientConfigsOf(object: KubeObject): Map<unknown, Fields> {
  const webhooks = mapsAt(object, isCrd(object) ? 'spec.conversion.webhook' : 'webhooks');
  return new Map(webhooks.flatMap(({ name, clientConfig }) => (isRecord(clientConfig) ? [[name, clientConfig]] : [])));
}

export function versionNamesOf(crd: KubeObject, flag?: 'served' | 'storage'): string[] {
  return mapsAt(crd, 'spec.versions')
    .filter((version) => !flag || version[flag] === true)
    .map(({ name }) => String(name))
    .sort();
}

/** Versions that `live` may have stored objects in, and that `manifest` does not define. */
export function droppedStoredVersions(manifest: KubeObject, live: KubeObject): string[] {
  const stored = (mapsAt(live, 'status')[0]?.storedVersions ?? []) as string[];
  return stored.filter((version) => !versionNamesOf(manifest).includes(version));
}
