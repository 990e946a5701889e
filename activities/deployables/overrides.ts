import { isRecord } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { Overrides } from './spec.ts';

type Fields = Record<string, unknown>;

export const isList = (template: Fields): boolean => template.kind === 'List';

/** Returns what is wrong, if the field cannot be set. */
function setField(target: Fields, path: string, value: unknown): string | undefined {
  const names = path.split('.');
  if (names.some((name) => name === '' || name === '__proto__')) return 'is not a path of field names';
  const last = names.pop() ?? '';
  let parent = target;
  for (const name of names) {
    const child = (Object.hasOwn(parent, name) ? parent[name] : undefined) ?? {};
    if (!isRecord(child)) return `leads through ${name}, which is not a map`;
    parent = parent[name] = child;
  }
  parent[last] = structuredClone(value);
  return undefined;
}

/** In a List, `kind` and `name` say which items an override is for. */
function targetsOf(template: Fields, { kind, name }: Fields): Fields[] {
  const objects = isList(template) && Array.isArray(template.items) ? template.items.filter(isRecord) : [template];
  const nameOf = ({ metadata }: Fields): unknown => (isRecord(metadata) ? metadata.name : undefined);
  return objects.filter((object) => (!kind || object.kind === kind) && (!name || nameOf(object) === name));
}

/** The template as `cluster` gets it. Only the last entry that names the cluster counts. */
export function withOverrides(template: Fields, overrides: Overrides[], cluster: string): Fields {
  const entry = overrides.findLast(({ clusterName }) => clusterName === cluster);
  if (!entry) return template;
  let result = structuredClone(template);
  for (const [index, override] of entry.clusterOverrides.entries()) {
    const refuse = (fault: string): Problem =>
      new Problem('Invalid override', `override ${index + 1} for ${cluster} ${fault}`);
    const { path, value, kind, name } = override;
    if (typeof path !== 'string' || path === '') throw refuse('needs a path, as text');
    if (value === undefined) throw refuse('needs a value');
    if (path === '.') {
      if (!isRecord(value) || kind || name)
        throw refuse('replaces the whole template, so it takes only a map as value');
      result = structuredClone(value);
      continue;
    }
    const isAimed = Boolean(kind ?? name);
    if (isList(result) && !isAimed && path !== 'items') throw refuse('needs the kind or name of an item of the List');
    const targets = isAimed ? targetsOf(result, override) : [result];
    if (targets.length === 0) throw refuse('matches no object of the template');
    for (const target of targets) {
      const fault = setField(target, path, value);
      if (fault) throw refuse(`cannot be set: ${path.slice(0, 200)} ${fault}`);
    }
  }
  return result;
}
