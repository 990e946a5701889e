import { z } from 'zod';
import { describeObject, toBase64, type KubeObject } from '../../kube/objects.ts';
import { validate } from '../../kube/validation.ts';
import { clientConfigsOf, mapsAt } from './fields.ts';
import { injectedKeysOf } from './injected.ts';

/** A newline in base64: what kubebuilder puts where a CA bundle will be injected. */
const CA_PLACEHOLDER = 'Cg==';

/** A key left without a value, as an empty variable leaves it, is empty text. */
const textMap = z
  .record(
    z.string(),
    z
      .string('must be text: put it in quotes')
      .nullable()
      .transform((text) => text ?? ''),
  )
  .nullish();

const shapeSchema = z.object({
  apiVersion: z.string().regex(/^([a-z0-9][-a-z0-9.]*\/)?\w+$/, 'is not an API version'),
  metadata: z.object({
    name: z.string().regex(/^(?!\.\.?$)[^/%]{1,253}$/, 'is not a valid name'),
    namespace: z
      .string()
      .regex(/^[-a-z0-9]{0,63}$/, 'is not a namespace name')
      .nullish(),
    labels: textMap,
    annotations: textMap,
    finalizers: z.array(z.string()).nullish(),
    ownerReferences: z.array(z.unknown()).nullish(),
  }),
  stringData: textMap,
});

/** A manifest without the fields that are the server's or another controller's to set, so none is ever fought over. */
export function normalise(manifest: KubeObject): KubeObject {
  const source = describeObject(manifest);
  const { metadata, stringData } = validate(shapeSchema, manifest, { reason: 'Invalid manifest', source });
  // Through JSON, since YAML aliases make objects share their parts.
  const object = JSON.parse(
    JSON.stringify({
      ...manifest,
      metadata: Object.fromEntries(Object.entries(metadata).filter(([, value]) => value)),
      status: undefined,
    }),
  ) as KubeObject;

  for (const template of mapsAt(object, 'spec.template.metadata')) delete template.creationTimestamp;
  for (const client of clientConfigsOf(object).values())
    if (!client.caBundle || client.caBundle === CA_PLACEHOLDER) delete client.caBundle;
  if (object.kind === 'ClusterRole' && object.aggregationRule) delete object.rules;
  if (object.kind === 'ServiceAccount' && mapsAt(object, 'secrets').length === 0) delete object.secrets;
  for (const data of mapsAt(object, 'data'))
    for (const key of injectedKeysOf(object)) Reflect.deleteProperty(data, key);
  if (object.kind === 'Secret' && stringData) {
    const encoded = Object.entries(stringData).map(([key, text]) => [key, toBase64(text)] as const);
    object.data = { ...mapsAt(object, 'data')[0], ...Object.fromEntries(encoded) };
    delete object.stringData;
  }
  return object;
}
