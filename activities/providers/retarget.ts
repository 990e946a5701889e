import { Namespace } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { ProvidersConfig } from './config.ts';
import { clientConfigsOf, mapsAt } from './fields.ts';
import { isCertManagerObject, isDeployment, isNamespace } from './names.ts';

const CA_SOURCE_ANNOTATIONS = ['cert-manager.io/inject-ca-from', 'cert-manager.io/inject-ca-from-secret'];

function move(object: KubeObject, from: string, to: string): void {
  const { metadata } = object;
  if (isNamespace(object)) metadata.name = to;
  const services = mapsAt([...clientConfigsOf(object).values()], 'service');
  for (const holder of [metadata, ...mapsAt(object, 'subjects'), ...services])
    if (holder.namespace === from) holder.namespace = to;

  for (const name of CA_SOURCE_ANNOTATIONS) {
    const source = metadata.annotations?.[name];
    if (source?.startsWith(`${from}/`))
      metadata.annotations = { ...metadata.annotations, [name]: to + source.slice(from.length) };
  }
  for (const spec of isCertManagerObject(object) ? mapsAt(object, 'spec') : []) {
    if (Array.isArray(spec.dnsNames))
      spec.dnsNames = spec.dnsNames.map((name) => String(name).replace(`.${from}.svc`, `.${to}.svc`));
  }
}

/**
 * Moves a release from its own namespace to the one that it is to run in, and returns that. What it puts in other
 * namespaces, such as a RoleBinding in kube-system, stays there.
 */
export function retarget(objects: KubeObject[], { namespace, targetNamespace }: ProvidersConfig): string {
  const own = objects.find(isNamespace)?.metadata.name;
  const from = own ?? objects.find(isDeployment)?.metadata.namespace;
  const to = targetNamespace ?? own ?? namespace;
  if (from && from !== to) for (const object of objects) move(object, from, to);
  if (!own && to !== namespace) objects.unshift(Namespace.named(to));
  return to;
}
