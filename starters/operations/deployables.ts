import { isDeepStrictEqual } from 'node:util';
import PQueue from 'p-queue';
import { z } from 'zod';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { FAMILY, HOSTING_SUBSCRIPTION, keyOf, SYNC_SOURCE } from '../../activities/deployables/names.ts';
import { policyOf } from '../../activities/deployables/policy.ts';
import { INVALID, specOf } from '../../activities/deployables/spec.ts';
import { refuseIfDeleting, type Applied, type Change } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { describeObject, isDeleting, isDnsLabel, type StringMap } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { labelsSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { CONFLICT } from './register-cluster.ts';

/** The labels and annotations that were last applied, so that the next apply removes only those. */
const APPLIED_KEYS_ANNOTATION = 'fleetwright.io/applied-keys';
const MAX_BATCH = 2000;
const NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

export const deployableNameSchema = z.string().regex(NAME, 'must be lower-case letters, digits, dots and dashes');
export const namespaceSchema = z.string().refine(isDnsLabel, 'must be a namespace name');

const deployableSchema = z.strictObject({
  apiVersion: z.literal(Deployable.apiVersion).optional(),
  kind: z.literal(Deployable.kind).optional(),
  metadata: z.object({
    name: deployableNameSchema,
    namespace: namespaceSchema.nullish(),
    labels: labelsSchema.nullish(),
    annotations: z.record(z.string(), z.string('must be text: put values such as true in quotes')).nullish(),
  }),
  spec: z.record(z.string(), z.unknown()).nullish(),
  status: z.unknown().optional(),
});

/** Checks a Deployable as a user wrote it. `source` names it in errors. */
export function parseDeployable(value: unknown, namespace: string, source: string): Deployable {
  const { metadata, spec } = validate(deployableSchema, value, { reason: INVALID, source });
  const maps = { labels: metadata.labels ?? {}, annotations: metadata.annotations ?? {} };
  const deployable = { ...Deployable.named(metadata.name, metadata.namespace ?? namespace, maps), spec: spec ?? {} };
  specOf(deployable);
  policyOf(deployable);
  return deployable;
}

/**
 * `wanted` as it would be stored over `live`. A server-side apply would not do: the workflow's finalizer and a pause are
 * written under the same field manager, and would be taken for fields that the file has dropped.
 */
export function appliedOver(live: Deployable | undefined, wanted: Deployable): Deployable {
  const [labelKeys = '', annotationKeys = ''] = live?.metadata.annotations?.[APPLIED_KEYS_ANNOTATION]?.split(';') ?? [];
  const merged = (current: StringMap = {}, applied: string, ours: StringMap = {}): StringMap => ({
    ...Object.fromEntries(Object.entries(current).filter(([key]) => !applied.split(',').includes(key))),
    ...ours,
  });
  const { labels = {}, annotations = {} } = wanted.metadata;
  const keys = [labels, annotations].map((map) => Object.keys(map).sort().join()).join(';');
  const metadata = {
    ...live?.metadata,
    ...wanted.metadata,
    labels: merged(live?.metadata.labels, labelKeys, labels),
    annotations: {
      ...merged(live?.metadata.annotations, annotationKeys, annotations),
      [APPLIED_KEYS_ANNOTATION]: keys,
    },
  };
  return { ...live, ...wanted, metadata };
}

export function putDeployable(
  hub: KubeClient,
  wanted: Deployable,
  guard?: (live: Deployable) => void,
): Promise<Applied<Deployable>> {
  return retryOnConflict(async () => {
    const live = await hub.get(wanted);
    const next = appliedOver(live, wanted);
    if (!live) return { change: 'created', object: await hub.create(next) };
    guard?.(live);
    refuseIfDeleting(live);
    const essence = ({ spec, metadata }: Deployable): unknown => [spec, metadata.labels ?? {}, metadata.annotations];
    if (isDeepStrictEqual(essence(live), essence(next))) return { change: 'unchanged', object: live };
    return { change: 'configured', object: await hub.replace(next) };
  });
}

export const hostSourceSchema = z.strictObject({
  host: z.string().regex(/^[a-z0-9-]{1,63}\/[a-z0-9][a-z0-9.-]{0,252}$/, 'must be namespace/name of a Subscription'),
  source: z.string().regex(/^\w{1,63}$/, 'must be a tag such as subgbk8s'),
});

export const batchSchema = hostSourceSchema.extend({ deployables: z.array(z.unknown()).max(MAX_BATCH) });

export type Batch = z.infer<typeof batchSchema>;

export interface BatchResult {
  id: string;
  result: Change | 'skipped' | 'deregistered' | 'failed';
  error?: string;
}

export const namespaceOfHost = (host: string): string => host.slice(0, host.indexOf('/'));

/** Makes `deployables` the whole of what a host has from one source. An entry that fails keeps what it had. */
export async function registerBatch(hub: KubeClient, { host, source, deployables }: Batch): Promise<BatchResult[]> {
  const namespace = namespaceOfHost(host);
  const stamp = { [HOSTING_SUBSCRIPTION]: host, [SYNC_SOURCE]: `${source}-${host}` };
  const isOfBatch = ({ metadata }: Deployable): boolean =>
    Object.entries(stamp).every(([key, value]) => metadata.annotations?.[key] === value);
  // Without every name there is no telling what has left the batch, so then nothing is done.
  const namesSchema = z.array(z.object({ metadata: z.object({ name: deployableNameSchema }) }));
  const names = validate(namesSchema, deployables, { reason: INVALID, source: 'deployables' }).map(
    ({ metadata }) => metadata.name,
  );
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) throw new Problem(INVALID, `the batch lists ${twice} twice`);
  const existing = (await hub.list(Deployable, { namespace, metadataOnly: true })).filter(isOfBatch);

  const register = async (value: unknown, name: string): Promise<BatchResult['result']> => {
    const wanted = parseDeployable(value, namespace, name);
    if (wanted.metadata.namespace !== namespace) throw new Problem(INVALID, `${name} is not in its host's namespace`);
    if (!wanted.spec?.template) return 'skipped';
    wanted.metadata.annotations = { ...wanted.metadata.annotations, ...stamp };
    const { change } = await putDeployable(hub, wanted, (live) => {
      if (!isOfBatch(live)) throw new Problem(CONFLICT, `${describeObject(live)} belongs to another host or source`);
    });
    return change;
  };
  const outcome = (name: string, step: () => Promise<BatchResult['result']>) => (): Promise<BatchResult> => {
    const id = `${FAMILY}:${keyOf(Deployable.named(name, namespace))}`;
    return step().then(
      (result) => ({ id, result }),
      (error: unknown) => ({ id, result: 'failed', error: asProblem(error).message }),
    );
  };
  const leaving = existing.filter((live) => !names.includes(live.metadata.name) && !isDeleting(live));
  return new PQueue({ concurrency: 16 }).addAll([
    ...names.map((name, index) => outcome(name, () => register(deployables[index], name))),
    ...leaving.map((live) => outcome(live.metadata.name, () => hub.delete(live).then(() => 'deregistered'))),
  ]);
}
