import { stringify } from 'yaml';
import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { describeObject, type StringMap } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { MAX_WORK_BYTES } from '../shared/works.ts';
import { ALLOWLIST, CUSTOM_ALLOWLIST, HUB_NAMESPACE } from './names.ts';
import { missing } from './required.ts';

const MAIN_KEY = 'metrics_list.yaml';
const USER_WORKLOAD_KEY = 'uwl_metrics_list.yaml';
const OPENSHIFT_3_KEY = 'ocp311_metrics_list.yaml';
const INVALID = 'Invalid allowlist';
/** Leaves room in the work for its other objects. */
const MAX_ALLOWLIST_BYTES = MAX_WORK_BYTES - 100 * 1024;

const text = z.string('must be text: put it in quotes').min(1, 'must not be empty');
const expression = z.union([text, z.number().transform(String)], 'must be a PromQL expression');
const listOf = <T>(item: z.ZodType<T>): z.ZodOptional<z.ZodNullable<z.ZodArray<z.ZodType<T>>>> =>
  z.array(item, 'must be a list').nullish();
const recordingRules = listOf(z.looseObject({ record: text, expr: expression }));

const collectRule = z.looseObject({
  collect: text,
  expr: expression,
  dynamic_metrics: z.looseObject({ names: listOf(text), matches: listOf(text) }).nullish(),
});

const fields = {
  names: listOf(text),
  matches: listOf(text),
  renames: z.record(z.string(), text, 'must map old names to new ones').nullish(),
  rules: recordingRules,
  recording_rules: recordingRules,
  collect_rules: listOf(z.looseObject({ group: text, rules: listOf(collectRule) })),
};

/** A later release's default list may have more fields. In a custom list, an unknown one is a typing mistake. */
const defaultSchema = z.looseObject(fields);
const customSchema = z.strictObject(fields);

export type Allowlist = z.infer<typeof customSchema>;

/** The data of the ConfigMap that clusters get. */
export interface Allowlists {
  standard: StringMap;
  openShift3: StringMap;
}

const removalsIn = (entries: string[]): Set<string> =>
  new Set(entries.filter((entry) => entry.startsWith('-')).map((entry) => entry.slice(1)));

function mergeEntries(defaults: string[], custom: string[]): string[] {
  const removed = removalsIn(custom);
  const added = custom.filter((entry) => !entry.startsWith('-'));
  return [...new Set([...defaults, ...added])].filter((entry) => !removed.has(entry));
}

export function mergeAllowlist(defaults: Allowlist, custom: Allowlist): Allowlist {
  const groups = custom.collect_rules ?? [];
  const removedGroups = removalsIn(groups.map(({ group }) => group));
  return {
    ...defaults,
    names: mergeEntries(defaults.names ?? [], custom.names ?? []),
    matches: mergeEntries(defaults.matches ?? [], custom.matches ?? []),
    renames: { ...defaults.renames, ...custom.renames },
    recording_rules: [...(defaults.recording_rules ?? []), ...(custom.recording_rules ?? custom.rules ?? [])],
    collect_rules: [
      ...groups.filter(({ group }) => !group.startsWith('-')),
      ...(defaults.collect_rules ?? []).filter(({ group }) => !removedGroups.has(group)),
    ],
  };
}

function invalid(configMap: ConfigMap, message: string, reason = INVALID): Problem {
  return new Problem(reason, message, { blockedBy: describeObject(configMap), nextAction: 'Correct the ConfigMap.' });
}

function parseKey(schema: z.ZodType<Allowlist>, configMap: ConfigMap | undefined, key: string): Allowlist {
  if (!configMap) return {};
  const source = `key ${key} of ${describeObject(configMap)}`;
  try {
    return validate(schema, parseYaml(configMap.data?.[key] ?? '', source) ?? {}, { reason: INVALID, source });
  } catch (error) {
    throw invalid(configMap, asProblem(error).message);
  }
}

/** A list under a mistyped key would be ignored, and its metrics silently not collected. */
function checkCustomKeys(custom: ConfigMap): void {
  const keys = Object.keys({ ...custom.data, ...custom.binaryData });
  if (keys.length === 0 || [MAIN_KEY, USER_WORKLOAD_KEY].some((key) => custom.data?.[key] !== undefined)) return;
  throw invalid(custom, `${describeObject(custom)} has no text under ${MAIN_KEY} or ${USER_WORKLOAD_KEY}`);
}

export function renderAllowlists(defaults: ConfigMap, custom: ConfigMap | undefined): Allowlists {
  if (defaults.data?.[MAIN_KEY] === undefined) throw missing('Allowlist missing', defaults, `key ${MAIN_KEY}`);
  if (custom) checkCustomKeys(custom);
  const main = parseKey(customSchema, custom, MAIN_KEY);
  const userWorkload = parseKey(customSchema, custom, USER_WORKLOAD_KEY);
  const merged = (key: string, additions: Allowlist): StringMap => ({
    [key]: stringify(mergeAllowlist(parseKey(defaultSchema, defaults, key), additions), {
      version: '1.1',
      lineWidth: 0,
      aliasDuplicateObjects: false,
    }),
  });
  const lists = {
    standard: { ...merged(MAIN_KEY, main), ...merged(USER_WORKLOAD_KEY, { ...userWorkload, collect_rules: [] }) },
    openShift3: merged(OPENSHIFT_3_KEY, { ...main, collect_rules: [] }),
  };

  const bytes = Math.max(...Object.values(lists).map((data) => Buffer.byteLength(JSON.stringify(data))));
  if (bytes <= MAX_ALLOWLIST_BYTES) return lists;
  const size = `${Math.ceil(bytes / 1024)} KiB, over the limit of ${MAX_ALLOWLIST_BYTES / 1024} KiB`;
  throw invalid(custom ?? defaults, `the merged allowlist would take ${size}`, 'Allowlist too large');
}

export async function readAllowlists(hub: KubeClient): Promise<Allowlists> {
  const reference = ConfigMap.named(ALLOWLIST, HUB_NAMESPACE);
  const [defaults, custom] = await Promise.all([
    hub.get(reference),
    hub.get(ConfigMap.named(CUSTOM_ALLOWLIST, HUB_NAMESPACE)),
  ]);
  if (!defaults) throw missing('Allowlist missing', reference);
  return renderAllowlists(defaults, custom);
}
