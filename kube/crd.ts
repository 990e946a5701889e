import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from './client.ts';
import { isTrue, type WithConditions } from './conditions.ts';
import { ignoring } from './errors.ts';
import { CustomResourceDefinition, groupOf, type Resource } from './kinds.ts';
import { describeObject, FIELD_MANAGER, MANAGED_BY_LABEL, type KubeObject } from './objects.ts';
import { Problem } from './problem.ts';

const ESTABLISH_TIMEOUT_MS = 20_000;

/** The schema of an object that keeps unknown fields, and declares only `properties`. */
export function openSchema(properties?: Record<string, object>): object {
  return { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, ...(properties && { properties }) };
}

/** A CRD with a status subresource that accepts any fields beside those in `properties`. */
export function minimalCrd(resource: Resource, properties?: Record<string, object>, shortNames?: string[]): KubeObject {
  const group = groupOf(resource);
  const { kind, plural } = resource;
  return {
    ...CustomResourceDefinition.named(`${plural}.${group}`, undefined, {
      labels: { [MANAGED_BY_LABEL]: FIELD_MANAGER },
    }),
    spec: {
      group,
      scope: resource.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, plural, singular: kind.toLowerCase(), listKind: `${kind}List`, shortNames },
      versions: [
        {
          name: resource.apiVersion.slice(group.length + 1),
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema: openSchema(properties) },
        },
      ],
    },
  };
}

/** Creates a CRD unless one of its name exists, which is never replaced, and waits until it can be used. */
export async function installCrd(client: KubeClient, crd: KubeObject): Promise<void> {
  let live: WithConditions | undefined = (await client.get(crd)) ?? (await ignoring([409], client.create(crd)));
  const deadline = Date.now() + ESTABLISH_TIMEOUT_MS;
  while (!isTrue(live, 'Established')) {
    if (Date.now() > deadline) {
      throw new Problem('CRD not established', `${describeObject(crd)} is not established`, {
        blockedBy: describeObject(crd),
      });
    }
    await sleep(50);
    live = await client.get(crd);
  }
}
