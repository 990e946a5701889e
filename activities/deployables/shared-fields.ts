import { FIELD_MANAGER, isRecord, type KubeObject, type ManagedFieldsEntry } from '../../kube/objects.ts';
import { valueAt } from './readiness.ts';

type Fields = Record<string, unknown>;

/** An edit with kubectl is drift. Anything else that writes a field is a controller, which would write it again. */
const isController = ({ manager, subresource }: ManagedFieldsEntry): boolean =>
  !manager.startsWith('kubectl') && subresource !== 'status' && (manager !== FIELD_MANAGER || subresource === 'scale');

/** The maps that can hold a caBundle, each with the same map of the live object. */
function bundleHolders(wanted: KubeObject, live: KubeObject): [unknown, unknown][] {
  const hooks = (object: KubeObject): Fields[] =>
    Array.isArray(object.webhooks) ? object.webhooks.filter(isRecord) : [];
  const pair = (path: string): [unknown, unknown] => [valueAt(wanted, path), valueAt(live, path)];
  return [
    pair('spec'),
    pair('spec.conversion.webhook.clientConfig'),
    ...hooks(wanted).map((hook): [unknown, unknown] => [
      hook.clientConfig,
      hooks(live).find(({ name }) => name === hook.name)?.clientConfig,
    ]),
  ];
}

/**
 * Leaves the replica count to an autoscaler, CA bundles to an injector and aggregated rules to Kubernetes, once they
 * have set them. An apply leaves such a field out; a replacement has to repeat its value.
 */
export function yieldSharedFields(
  manifest: KubeObject,
  live: KubeObject,
  replaces: boolean,
): { manifest: KubeObject; yielded: string[] } {
  const others = (live.metadata.managedFields ?? []).filter(isController);
  if (others.length === 0) return { manifest, yielded: [] };
  const wanted = structuredClone(manifest);
  const yielded = new Set<string>();
  const leave = (field: string, writer: ManagedFieldsEntry | undefined, holders: [unknown, unknown][]): void => {
    for (const [ours, theirs] of holders) {
      if (!writer || !isRecord(ours) || !isRecord(theirs) || theirs[field] === undefined) continue;
      if (ours[field] !== undefined) yielded.add(`${field} to ${writer.manager}`);
      if (replaces) ours[field] = theirs[field];
      else Reflect.deleteProperty(ours, field);
    }
  };
  const writerOf = (path: string): ManagedFieldsEntry | undefined =>
    others.find(({ fieldsV1 }) => valueAt(fieldsV1, path));

  // Whoever created an adopted object also has its replicas, but then the pod template too.
  const scaler = others.find(
    ({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec.f:replicas') && !valueAt(fieldsV1, 'f:spec.f:selector'),
  );
  leave('replicas', scaler, [[wanted.spec, live.spec]]);
  const injector = others.find(({ fieldsV1 }) => JSON.stringify(fieldsV1 ?? {}).includes('"f:caBundle"'));
  leave('caBundle', injector, bundleHolders(wanted, live));
  if (wanted.aggregationRule) leave('rules', writerOf('f:rules'), [[wanted, live]]);
  return { manifest: wanted, yielded: [...yielded] };
}
