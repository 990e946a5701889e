import { stringify } from 'yaml';
import { COMPONENT_LABEL, componentOf, keyOf, type Provider } from '../../activities/providers/names.ts';
import type { KubeClient } from '../../kube/client.ts';
import { minimalCrd } from '../../kube/crd.ts';
import { ClusterRole, ClusterRoleBinding, Deployment, Namespace, ServiceAccount } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { accountSubject, ALL_VERBS, grant, rule } from '../../kube/rbac.ts';
import { storeTransport, transportOf } from '../../starters/operations/load-release.ts';

/** A small provider in the shape of a stock release: a Namespace, a CRD, RBAC and a controller. It has no program. */
export function sampleProvider(provider: Provider, version: string): KubeObject[] {
  const { name } = provider;
  const [namespace, manager, group] = [`${name}-system`, `${name}-manager`, `${name}.sample.fleetwright.io`];
  const labels = { [COMPONENT_LABEL]: componentOf(provider) };
  const container = {
    name: 'manager',
    image: `registry.example/${name}/manager:${version}`,
    command: ['/manager'],
    args: ['--v=${SAMPLE_LOG_LEVEL:=0}'],
  };
  return [
    Namespace.named(namespace),
    minimalCrd({ apiVersion: `${group}/v1`, kind: 'Sample', plural: 'samples', namespaced: true }),
    ServiceAccount.named(manager, namespace),
    { ...ClusterRole.named(manager), rules: [rule(group, ['samples'], ALL_VERBS)] },
    { ...ClusterRoleBinding.named(manager), ...grant(manager, accountSubject(manager, namespace)) },
    {
      ...Deployment.named(manager, namespace),
      spec: {
        replicas: 1,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { serviceAccountName: manager, containers: [container] } },
      },
    },
  ].map((object) => ({ ...object, metadata: { ...object.metadata, labels } }));
}

/** The objects as a `*-components.yaml`. */
export function componentsOf(objects: KubeObject[]): string {
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return objects.map((object) => stringify(object, options)).join('---\n');
}

export async function loadSample(
  hub: KubeClient,
  provider: Provider,
  version: string,
  namespace: string,
  more: KubeObject[] = [],
): Promise<void> {
  const release = {
    components: componentsOf([...sampleProvider(provider, version), ...more]),
    source: keyOf(provider),
  };
  await storeTransport(hub, await transportOf(release, namespace), false);
}
