import { isDeepStrictEqual } from 'node:util';
import { APPLIED_HASH_ANNOTATION } from './apply.ts';
import { hashOf, isRecord, type KubeObject } from './objects.ts';

const MAX_VALUE_LENGTH = 120;
/** The second can hold a copy of a Secret's data. */
const BOOKKEEPING = [APPLIED_HASH_ANNOTATION, 'kubectl.kubernetes.io/last-applied-configuration'];

const HIDDEN = '(hidden)';

/** Secrets also travel inside other objects. Each value becomes a digest, so that a change still shows as one. */
function maskSecrets(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(maskSecrets);
  if (!isRecord(value)) return value;
  const mask = (values: unknown): unknown =>
    Object.fromEntries(
      Object.entries(isRecord(values) ? values : {}).map(([key, text]) => [key, HIDDEN + hashOf(text)]),
    );
  const isSecret = (field: string): boolean => value.kind === 'Secret' && (field === 'data' || field === 'stringData');
  return Object.fromEntries(
    Object.entries(value).map(([field, item]) => [field, isSecret(field) ? mask(item) : maskSecrets(item)]),
  );
}

function contentOf({ metadata: { labels = {}, annotations = {} }, status, ...fields }: KubeObject): unknown {
  const kept = Object.entries(annotations).filter(([name]) => !BOOKKEEPING.includes(name));
  return maskSecrets({ ...fields, metadata: { labels, annotations: Object.fromEntries(kept) } });
}

function* changesAt(path: string, before: unknown, after: unknown): Generator<[string, unknown, unknown]> {
  if (isDeepStrictEqual(before, after)) return;
  if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++) {
      yield* changesAt(`${path}[${index}]`, before[index], after[index]);
    }
  } else if (isRecord(before) && isRecord(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      yield* changesAt(path ? `${path}.${key}` : key, before[key], after[key]);
    }
  } else {
    yield [path, before, after];
  }
}

/** One line per field that differs, such as `~ spec.replicas: 2 -> 3`. A Secret's values are never shown. */
export function describeChanges(before: KubeObject, after: KubeObject): string[] {
  return [...changesAt('', contentOf(before), contentOf(after))].map(([path, from, to]) => {
    const shown = (value: unknown): string => {
      const text = JSON.stringify(value).replace(/"\(hidden\)[0-9a-f]{32}"/g, HIDDEN);
      return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
    };
    if (from === undefined) return `+ ${path}: ${shown(to)}`;
    return to === undefined ? `- ${path}: ${shown(from)}` : `~ ${path}: ${shown(from)} -> ${shown(to)}`;
  });
}
