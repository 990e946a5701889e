import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import type { ServedResource } from '../../kube/discovery.ts';
import { groupOf, type TypeName } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ALL_VERBS } from '../../kube/rbac.ts';
import { isCrd } from './names.ts';

const crdSpecSchema = z.object({
  group: z.string(),
  scope: z.string().optional(),
  names: z.object({ kind: z.string(), plural: z.string() }),
});

function definedIn(objects: KubeObject[], type: TypeName): ServedResource | undefined {
  const spec = objects
    .filter(isCrd)
    .map((crd) => crdSpecSchema.safeParse(crd.spec).data)
    .find((candidate) => candidate?.group === groupOf(type) && candidate.names.kind === type.kind);
  const { apiVersion, kind } = type;
  return (
    spec && { apiVersion, kind, plural: spec.names.plural, namespaced: spec.scope !== 'Cluster', verbs: ALL_VERBS }
  );
}

async function servedBy(hub: KubeClient, type: TypeName): Promise<ServedResource | undefined> {
  const exact = await hub.discovery.find(type);
  if (exact) return exact;
  for (const apiVersion of await hub.discovery.versionsOf(groupOf(type))) {
    const other = apiVersion === type.apiVersion ? undefined : await hub.discovery.find({ ...type, apiVersion });
    if (other) return other;
  }
  return undefined;
}

/** Looks each kind up once: in the CRDs among `objects`, and then in any version that the hub serves. */
export function resourceFinder(
  hub: KubeClient,
  objects: KubeObject[],
): (type: TypeName) => Promise<ServedResource | undefined> {
  const found = new Map<string, Promise<ServedResource | undefined>>();
  return ({ apiVersion, kind }) => {
    const name = `${apiVersion}/${kind}`;
    const type = { apiVersion, kind };
    const resource = found.get(name) ?? Promise.resolve(definedIn(objects, type) ?? servedBy(hub, type));
    found.set(name, resource);
    return resource;
  };
}
