import type { KubeObject } from '../../kube/objects.ts';
import { clientConfigsOf, mapsAt, type Fields } from './fields.ts';

const RESTART_ANNOTATION = 'kubectl.kubernetes.io/restartedAt';

/** The keys that a ConfigMap asks OpenShift to fill in. */
export function injectedKeysOf({ kind, metadata: { labels, annotations } }: KubeObject): string[] {
  if (kind !== 'ConfigMap') return [];
  return [
    ...(labels?.['config.openshift.io/inject-trusted-cabundle'] === 'true' ? ['ca-bundle.crt'] : []),
    ...(annotations?.['service.beta.openshift.io/inject-cabundle'] === 'true' ? ['service-ca.crt'] : []),
  ];
}

/** Copies the value at `path` unless `target` has its own. */
function carry(target: Fields, source: Fields | undefined, [name = '', ...rest]: string[]): void {
  const value = rest.reduce((found, key) => (found as Fields | undefined)?.[key], source?.[name]);
  if (value === undefined) return;
  if (rest.length === 0) target[name] ??= value;
  else carry((target[name] ??= {}) as Fields, source?.[name] as Fields, rest);
}

/** `manifest` with what others rightly add to the live object: CA bundles, an autoscaler's count and a restart. */
export function withInjectedFields(manifest: KubeObject, live: KubeObject): KubeObject {
  const object = structuredClone(manifest);
  const liveClients = clientConfigsOf(live);
  for (const [name, client] of clientConfigsOf(object)) carry(client, liveClients.get(name), ['caBundle']);
  for (const key of injectedKeysOf(manifest)) carry(object, live, ['data', key]);
  if (mapsAt(object, 'spec.template').length > 0) {
    carry(object, live, ['spec', 'replicas']);
    carry(object, live, ['spec', 'template', 'metadata', 'annotations', RESTART_ANNOTATION]);
  }
  return object;
}
