import { isDeepStrictEqual } from 'node:util';
import { APPLIED_HASH_ANNOTATION } from './apply.ts';
import { isRecord, type KubeObject } from './objects.ts';

const MAX_VALUE_LENGTH = 120;
/** The second can hold a copy of a Secret's data. */
const BOOKKEEPING = [APPLIED_HASH_ANNOTATION, 'kubectl.kubernetes.io/last-applied-configuration'];

function contentOf({ metadata: { labels = {}, annotations = {} }, status, ...fields }: KubeObject): object {
  const kept = Object.entries(annotations).filter(([name]) => !BOOKKEEPING.includes(name));
  return { ...fields, metadata: { labels, annotations: Object.fromEntries(kept) } };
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
      if (after.kind === 'Secret' && /^(data|stringData)\b/.test(path)) return '(hidden)';
      const text = JSON.stringify(value);
      return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
    };
    if (from === undefined) return `+ ${path}: ${shown(to)}`;
    return to === undefined ? `- ${path}: ${shown(from)}` : `~ ${path}: ${shown(from)} -> ${shown(to)}`;
  });
}
