import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { crdNameOf, OBSERVABILITY_GROUP, ObservabilityAddon } from './kinds.ts';

const VERSION = { name: 'v1beta1', served: true, storage: true };
const CONDITION_FIELDS = ['type', 'status', 'reason', 'message', 'lastTransitionTime'];

const { kind, plural } = ObservabilityAddon;
const reference = CustomResourceDefinition.named(crdNameOf(ObservabilityAddon));
const subresources = { status: {} };
const identity = {
  group: OBSERVABILITY_GROUP,
  scope: 'Namespaced',
  names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames: ['oba'] },
};

const record = (properties: object, required?: string[]): object => ({
  type: 'object',
  properties,
  ...(required && { required }),
});

function schemaOf({ withDefaults }: { withDefaults: boolean }): object {
  const quantities = {
    type: 'object',
    additionalProperties: { anyOf: [{ type: 'integer' }, { type: 'string' }], 'x-kubernetes-int-or-string': true },
  };
  const condition = record(
    Object.fromEntries(CONDITION_FIELDS.map((name) => [name, { type: 'string' }])),
    CONDITION_FIELDS,
  );
  return {
    openAPIV3Schema: record({
      spec: record({
        enableMetrics: { type: 'boolean', ...(withDefaults && { default: true }) },
        interval: {
          type: 'integer',
          format: 'int32',
          minimum: 15,
          maximum: 3600,
          ...(withDefaults && { default: 300 }),
        },
        resources: record({ requests: quantities, limits: quantities }),
      }),
      status: record({ conditions: { type: 'array', items: condition } }),
    }),
  };
}

export const AGENT_CRD: KubeObject = {
  ...reference,
  spec: { ...identity, versions: [{ ...VERSION, subresources, schema: schemaOf({ withDefaults: true }) }] },
};

/** OpenShift 3.11 has only the older CRD API, which takes no defaults. */
export const OPENSHIFT_3_AGENT_CRD: KubeObject = {
  ...reference,
  apiVersion: 'apiextensions.k8s.io/v1beta1',
  spec: {
    ...identity,
    version: VERSION.name,
    versions: [VERSION],
    subresources,
    preserveUnknownFields: false,
    validation: schemaOf({ withDefaults: false }),
  },
};
