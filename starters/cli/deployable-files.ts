import { readdir, stat } from 'node:fs/promises';
import { basename, extname, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { idOf, IS_LOCAL, keyOf, ROLLOUT_ANNOTATION } from '../../activities/deployables/names.ts';
import { parsePolicy } from '../../activities/deployables/policy.ts';
import { snapshot } from '../../activities/deployables/revision.ts';
import { specOf } from '../../activities/deployables/spec.ts';
import { templatesOf } from '../../activities/deployables/templates.ts';
import { INVALID_REQUEST } from '../../activities/shared/requests.ts';
import { sizeOf } from '../../activities/shared/works.ts';
import type { KubeClient } from '../../kube/client.ts';
import { readUserFile } from '../../kube/files.ts';
import { describeObject, hashOf, isRecord, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { parseSelector } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { parseManifests } from '../../kube/yaml.ts';
import { deployableNameSchema, parseDeployable } from '../operations/deployables.ts';

/** On a Deployable that holds manifests for which the one that it names had no room. */
export const PART_OF_ANNOTATION = 'fleetwright.io/part-of';
/** Etcd takes about 1.5 MB, and status and field records need their share. */
const MAX_PART_BYTES = 900 * 1024;

export interface FileOptions {
  file?: string[];
  namespace?: string;
  name?: string;
  selector?: string;
  rollout?: string;
}

const refusal = (fault: string, nextAction?: string): Problem => new Problem(INVALID_REQUEST, fault, { nextAction });
/** Loosely, so that a mistyped Deployable is refused rather than sent to the clusters as an ordinary manifest. */
const isDeployable = ({ kind }: KubeObject): boolean => /^\W*deployables?\W*$/i.test(kind.normalize('NFKC'));

async function readManifests(path: string): Promise<KubeObject[]> {
  if (path === '-') return parseManifests(await text(process.stdin), 'standard input');
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return parseManifests(await readUserFile(path), path);
  const files = (await readdir(path, { recursive: true })).filter((file) =>
    /^(?!\.|.*\/\.).*\.(ya?ml|json)$/i.test(file),
  );
  const objects = [];
  for (const file of files.sort()) objects.push(...(await readManifests(join(path, file))));
  return objects;
}

function defaultName(objects: KubeObject[], [path = '-', ...others]: string[]): string {
  const releases = new Set(objects.flatMap(({ metadata }) => metadata.labels?.['app.kubernetes.io/instance'] ?? []));
  const fromPath = path === '-' || others.length > 0 ? undefined : basename(resolve(path), extname(path));
  const name = releases.size === 1 ? [...releases][0] : fromPath?.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  if (name && deployableNameSchema.safeParse(name).success) return name;
  throw refusal('these manifests need a name', 'Give their Deployable one with --name.');
}

function inParts(objects: KubeObject[]): KubeObject[][] {
  const parts: KubeObject[][] = [];
  let room = 0;
  for (const object of objects) {
    const size = sizeOf(object);
    if (size > MAX_PART_BYTES) {
      const sizes = `${Math.ceil(size / 1024)} KiB, over the ${MAX_PART_BYTES / 1024} KiB that fit into a Deployable`;
      throw new Problem('Object too large', `${describeObject(object)} is ${sizes}`);
    }
    if (size > room) parts.push([]);
    room = (size > room ? MAX_PART_BYTES : room) - size;
    parts.at(-1)?.push(object);
  }
  return parts;
}

/** Two folders can have one name. Taking the second for a new revision of the first would prune all of the first. */
async function checkSameApplication(hub: KubeClient, live: Deployable, objects: KubeObject[]): Promise<void> {
  const { sources } = await snapshot(live, (reference) => hub.get(reference));
  const ids = new Set(objects.map(idOf));
  const isShared = (template: unknown): boolean =>
    isRecord(template) &&
    isRecord(template.metadata) &&
    'apiVersion' in template &&
    ids.has(idOf(template as KubeObject));
  if (sources.some((source) => templatesOf(source, '').some(isShared))) return;
  throw refusal(
    `${describeObject(live)} exists and has none of these objects`,
    `Choose another name with --name, or replace all of its objects with --name ${live.metadata.name}.`,
  );
}

/** Further parts are named after their content and come first, so the one write of the main part switches them all. */
async function wrap(
  hub: KubeClient,
  objects: KubeObject[],
  namespace: string,
  options: FileOptions,
): Promise<Deployable[]> {
  const { selector, rollout, file = [] } = options;
  const name = validate(deployableNameSchema, options.name ?? defaultName(objects, file), {
    reason: INVALID_REQUEST,
    source: '--name',
  });
  const clusterSelector = selector === undefined ? undefined : parseSelector(selector);
  const live = await hub.get(Deployable.named(name, namespace));
  if (live && options.name === undefined) await checkSameApplication(hub, live, objects);

  const [template, ...rest] = inParts(objects).map((items) => ({ apiVersion: 'v1', kind: 'List', items }));
  const prefix = `${name.slice(0, 200)}-part-`;
  const parts = rest.map((list) => ({
    metadata: { name: prefix + hashOf(list).slice(0, 10), annotations: { [PART_OF_ANNOTATION]: name } },
    spec: { template: list },
  }));
  const others = (live && specOf(live).dependencies?.filter((entry) => !entry.name.startsWith(prefix))) ?? [];
  const dependencies = [...others, ...parts.map(({ metadata }) => ({ name: metadata.name }))];

  const before = live?.metadata.annotations ?? {};
  const stages = rollout === undefined ? before[ROLLOUT_ANNOTATION] : await readUserFile(rollout);
  if (rollout !== undefined) parsePolicy(stages ?? '', rollout);
  const annotations = {
    ...(stages !== undefined && { [ROLLOUT_ANNOTATION]: stages }),
    ...(!clusterSelector && (!live || before[IS_LOCAL] === 'true') && { [IS_LOCAL]: 'true' }),
  };
  const { dependencies: _replaced, ...carried } = live?.spec ?? {};
  const spec = {
    ...carried,
    template,
    ...(dependencies.length > 0 && { dependencies }),
    ...(clusterSelector && { placement: { clusterSelector } }),
  };
  return [...parts, { metadata: { name, annotations }, spec }].map((value) => parseDeployable(value, namespace, name));
}

/** The Deployables that the files stand for, each after any that it depends on being written first. */
export async function readDeployables(
  hub: KubeClient,
  ownNamespace: string,
  options: FileOptions,
): Promise<Deployable[]> {
  const { file: paths = [], namespace = ownNamespace } = options;
  const objects = (await Promise.all(paths.map(readManifests))).flat();
  if (objects.length === 0)
    throw refusal(`there are no objects in ${paths.join(', ').replace(/^-$/, 'standard input')}`);
  if (!objects.some(isDeployable)) return wrap(hub, objects, namespace, options);

  const other = objects.find((object) => !isDeployable(object));
  if (other) throw refusal(`${describeObject(other)} is mixed in with Deployables`, 'Apply the two sorts separately.');
  if ((options.name ?? options.selector ?? options.rollout) !== undefined)
    throw refusal('--name, --selector and --rollout are for ordinary manifests; a Deployable has its own');
  const deployables = objects.map((object) => parseDeployable(object, namespace, describeObject(object)));
  const twice = deployables.find((one, index) => deployables.findIndex((first) => keyOf(first) === keyOf(one)) < index);
  if (twice) throw refusal(`${describeObject(twice)} appears twice`);

  const ordered = new Set<Deployable>();
  const add = (deployable: Deployable, chain: Deployable[]): void => {
    if (ordered.has(deployable) || chain.includes(deployable)) return;
    const names = specOf(deployable).dependencies?.map(({ name }) => name) ?? [];
    for (const needed of deployables.filter(({ metadata }) => names.includes(metadata.name)))
      add(needed, [...chain, deployable]);
    ordered.add(deployable);
  };
  for (const deployable of deployables) add(deployable, []);
  return [...ordered];
}
