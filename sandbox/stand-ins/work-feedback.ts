import type { ManifestConfig, ManifestStatus } from '../../activities/shared/ocm.ts';
import { isRecord, type KubeObject } from '../../kube/objects.ts';

type Values = NonNullable<NonNullable<ManifestStatus['statusFeedback']>['values']>;

/** `.field`, where `\.` is a dot in the name; `[index]`; or `[?(@.field=="value")]`. */
const PATH_STEP = /\.((?:\\.|[^.[\\])+)|\[(\d+)\]|\[\?\(@\.(\w+)=="([^"]*)"\)\]/g;

const DEPLOYMENT_STATUS = ['readyReplicas', 'replicas', 'availableReplicas'].map((field) => ({
  name: field.replace(/^./, (letter) => letter.toUpperCase()),
  path: `.status.${field}`,
}));

function valueAt(object: unknown, path: string): unknown {
  return [...path.matchAll(PATH_STEP)].reduce((value, [, field, index, key = '', wanted]): unknown => {
    if (field !== undefined) return isRecord(value) ? value[field.replace(/\\(.)/g, '$1')] : undefined;
    if (!Array.isArray(value)) return undefined;
    return index === undefined ? value.find((item) => isRecord(item) && item[key] === wanted) : value[Number(index)];
  }, object);
}

/** Only scalars are reported, as by an agent without its raw-JSON feature gate. */
export function feedbackValues(object: KubeObject, { feedbackRules = [] }: Partial<ManifestConfig> = {}): Values {
  return feedbackRules
    .flatMap((rule) =>
      rule.type === 'JSONPaths' ? (rule.jsonPaths ?? []) : object.kind === 'Deployment' ? DEPLOYMENT_STATUS : [],
    )
    .flatMap(({ name, path }): Values => {
      const value = valueAt(object, path);
      if (typeof value === 'string') return [{ name, fieldValue: { type: 'String', string: value } }];
      if (typeof value === 'boolean') return [{ name, fieldValue: { type: 'Boolean', boolean: value } }];
      return typeof value === 'number' ? [{ name, fieldValue: { type: 'Integer', integer: value } }] : [];
    });
}
