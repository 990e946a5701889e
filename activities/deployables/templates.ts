import { z } from 'zod';
import { groupOf } from '../../kube/kinds.ts';
import { isRecord, toBase64, type KubeObject } from '../../kube/objects.ts';
import { labelsSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { APPS_GROUP } from './kinds.ts';
import { isList, withOverrides } from './overrides.ts';
import type { Source } from './revision.ts';
import { invalid, INVALID } from './spec.ts';

const textMap = z.record(z.string(), z.string('must be text: put numbers and booleans in quotes'));

/** Whatever else metadata holds was set by a server, as in the output of `kubectl get`, and is left out. */
const metadataSchema = z.object({
  name: z
    .string()
    .max(253)
    .regex(/^(?!\.\.?$)[^/%]*$/, 'is not a valid name')
    .nullish(),
  namespace: z
    .string()
    .regex(/^[a-z0-9-]{0,63}$/, 'is not a valid namespace')
    .nullish(),
  labels: labelsSchema.nullish(),
  annotations: textMap.nullish(),
  finalizers: z.array(z.string()).nullish(),
  ownerReferences: z
    .array(z.looseObject({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() }))
    .nullish(),
});

const objectSchema = z.looseObject({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/, 'is not an API version'),
  kind: z.string().regex(/^[A-Za-z][\w-]*$/, 'must name a kind'),
  metadata: metadataSchema.nullish(),
});

/** The unchecked objects of one source as `cluster` gets them. */
export function templatesOf({ name, template, overrides }: Source, cluster: string): unknown[] {
  const flatten = (item: unknown): unknown[] => {
    if (!isRecord(item) || !isList(item)) return [item];
    // An empty List is more often a tool's failure than a wish to remove everything.
    if (!Array.isArray(item.items) || item.items.length === 0)
      throw invalid(`a List in ${name} has no items`, 'To remove every object, delete the Deployable.');
    return item.items.flatMap(flatten);
  };
  return flatten(withOverrides(template, overrides, cluster));
}

/** The server keeps only `data`, so `stringData` would never compare equal, nor lose a key. */
function withEncodedData({ stringData, ...secret }: KubeObject, source: string): KubeObject {
  const texts = validate(textMap.nullish(), stringData, { reason: INVALID, source: `${source}, stringData` });
  const encoded = Object.entries(texts ?? {}).map(([key, text]) => [key, toBase64(text)] as const);
  return texts
    ? { ...secret, data: { ...(isRecord(secret.data) && secret.data), ...Object.fromEntries(encoded) } }
    : secret;
}

/** Checks one object, and gives it its default name and its source's labels. `place` names it in errors. */
export function normalise(template: unknown, source: Source, place: string): KubeObject {
  const { status: _status, metadata, ...fields } = validate(objectSchema, template, { reason: INVALID, source: place });
  const object: KubeObject = {
    ...fields,
    metadata: {
      name: metadata?.name || source.name,
      namespace: metadata?.namespace || undefined,
      labels: { ...metadata?.labels, ...source.labels },
      annotations: { ...metadata?.annotations, ...source.annotations },
      ...(metadata?.finalizers && { finalizers: metadata.finalizers }),
      ...(metadata?.ownerReferences && { ownerReferences: metadata.ownerReferences }),
    },
  };
  const type = `${groupOf(object)}/${object.kind}`;
  if (['apps/ReplicaSet', 'extensions/ReplicaSet', `${APPS_GROUP}/Deployable`].includes(type))
    throw invalid(`${place}: a ${object.kind} cannot be a template`);
  if (type === 'extensions/Deployment') object.apiVersion = 'apps/v1';
  return type === '/Secret' ? withEncodedData(object, place) : object;
}
