import { z } from 'zod';
import { edit, metadataPatch, type MapChanges } from '../../kube/edit.ts';
import { describeObject, isRecord, timestamp, type KubeObject, type StringMap } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import type { SignalledRequest } from '../../workflows/contract.ts';
import type { Dependencies } from './dependencies.ts';
import { recordHistory } from './history.ts';

/** Holds a Deployable, or every family for a cluster. */
export const PAUSED_ANNOTATION = 'fleetwright.io/paused';
/** Asks for a cluster to leave the hub, or for a Deployable to be let go. */
export const DETACH_ANNOTATION = 'fleetwright.io/detach';
export const REQUESTS_STATE_GROUP = 'requests';

export const familyPauseAnnotation = (family: string): string => `${PAUSED_ANNOTATION}-${family}`;

const MAX_REASON_LENGTH = 500;
export const INVALID_REQUEST = 'Invalid request';

export const REQUEST_SCHEMAS = {
  pause: z.strictObject({
    reason: z.string().max(MAX_REASON_LENGTH).optional(),
    until: z.iso
      .datetime({ offset: true, error: 'must be a time such as 2030-01-31T12:00:00Z' })
      .refine((until) => !(Date.parse(until) <= Date.now()), 'is in the past')
      .optional(),
  }),
  resume: z.strictObject({}),
  detach: z.strictObject({ force: z.boolean().optional(), purge: z.boolean().optional() }),
  approve: z.strictObject({ revision: z.string().min(1).max(128) }),
};

const storedDetachSchema = REQUEST_SCHEMAS.detach.extend({
  by: z.string().optional(),
  at: z.iso.datetime({ offset: true }).optional(),
});

export interface Pause {
  reason?: string;
  until?: string;
  by?: string;
  howToResume: string;
}

export interface Detach {
  force: boolean;
  purge: boolean;
  by?: string;
  /** When it was first asked for. Missing until a workflow has seen a request made with kubectl. */
  at?: string;
}

/** Where one workflow's requests are kept, and what they may do. */
export interface RequestTarget {
  /** The workflow id or cluster name. */
  id: string;
  /** The object that carries them as annotations. Without one they are kept in the state store. */
  object?: KubeObject;
  pauseAnnotation: string;
  /** Omitted where a detach has no meaning. */
  detachAnnotation?: string;
  /** Whether `resume` also takes back a detach, for families whose detach only opts out. */
  resumeUndoesDetach?: boolean;
  approve?: (dependencies: Dependencies, revision: string, by: string) => Promise<void>;
}

function jsonFields(value: string): Record<string, unknown> | undefined {
  try {
    const parsed: unknown = JSON.parse(value);
    return isRecord(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' ? value.slice(0, MAX_REASON_LENGTH) : undefined;

/** Any value but "false" pauses: holding by mistake is safe, and running by mistake is not. */
function parsePause(value: string | undefined): Omit<Pause, 'howToResume'> | undefined {
  if (value === undefined || value.toLowerCase() === 'false') return undefined;
  const fields = jsonFields(value) ?? { reason: /^(true)?$/i.test(value) ? undefined : value };
  const expiry = Date.parse(textOf(fields.until) ?? '');
  if (expiry <= Date.now()) return undefined;
  return {
    reason: textOf(fields.reason),
    by: textOf(fields.by),
    until: Number.isNaN(expiry) ? undefined : new Date(expiry).toISOString(),
  };
}

/** The pause in force for workflow `family:key`, given the annotations of its object. */
export function pauseOf(annotations: StringMap | undefined, family: string, key: string): Pause | undefined {
  const general = parsePause(annotations?.[PAUSED_ANNOTATION]);
  // A key with a colon names a namespaced object; any other with this annotation is a cluster.
  if (general) return { ...general, howToResume: `fleetwright resume ${key.includes(':') ? `${family}:${key}` : key}` };
  const own = parsePause(annotations?.[familyPauseAnnotation(family)]);
  return own && { ...own, howToResume: `fleetwright resume ${family}:${key}` };
}

/** Only "true" or a well-formed request detaches: a mistyped value must never delete. */
export function detachOf(annotations: StringMap | undefined, annotation = DETACH_ANNOTATION): Detach | undefined {
  const value = annotations?.[annotation];
  if (value === undefined) return undefined;
  const { data } = storedDetachSchema.safeParse(value === 'true' ? {} : jsonFields(value));
  return data && { ...data, force: data.force ?? false, purge: data.purge ?? false };
}

/** The requests of a workflow without an object of its own, in the form of annotations. */
export function storedAnnotations({ store }: Dependencies, id: string): Promise<StringMap | undefined> {
  return store.read(`${REQUESTS_STATE_GROUP}/${id}`);
}

async function annotate(
  { hub, store }: Dependencies,
  { id, object }: RequestTarget,
  plan: (current: StringMap) => MapChanges,
): Promise<void> {
  if (!object) {
    await store.update<StringMap, StringMap | undefined>(`${REQUESTS_STATE_GROUP}/${id}`, (current = {}) => {
      const kept = Object.entries({ ...current, ...plan(current) }).filter(([, value]) => value !== null);
      return kept.length > 0 ? (Object.fromEntries(kept) as StringMap) : undefined;
    });
    return;
  }
  const edited = await edit(hub, object, (live) =>
    metadataPatch(live, { annotations: plan(live.metadata.annotations ?? {}) }),
  );
  if (!edited) throw new Problem(INVALID_REQUEST, `${describeObject(object)} does not exist`);
}

async function applyRequest(
  dependencies: Dependencies,
  target: RequestTarget,
  { name, payload }: SignalledRequest,
  by: string,
): Promise<void> {
  const { pauseAnnotation, detachAnnotation } = target;
  const parse = <T>(schema: z.ZodType<T>): T =>
    validate(schema, payload ?? {}, { reason: INVALID_REQUEST, source: `the ${name} request` });
  const unsupported = (): Problem => new Problem(INVALID_REQUEST, `${target.id} takes no ${name} request`);
  const at = timestamp();

  switch (name) {
    case 'pause': {
      const pause = JSON.stringify({ ...parse(REQUEST_SCHEMAS.pause), by, at });
      return annotate(dependencies, target, () => ({ [pauseAnnotation]: pause }));
    }
    case 'resume':
      parse(REQUEST_SCHEMAS.resume);
      return annotate(dependencies, target, (current) =>
        // One resume does one thing: lifting a pause must not also cancel a detach that the pause was holding.
        target.resumeUndoesDetach && detachAnnotation && !parsePause(current[pauseAnnotation])
          ? { [pauseAnnotation]: null, [detachAnnotation]: null }
          : { [pauseAnnotation]: null },
      );
    case 'detach': {
      const asked = parse(REQUEST_SCHEMAS.detach);
      if (!detachAnnotation) throw unsupported();
      return annotate(dependencies, target, (current) => {
        // Asking again can add force or purge, but keeps the start, from which deadlines count.
        const earlier = detachOf(current, detachAnnotation);
        const force = asked.force ?? earlier?.force;
        const purge = asked.purge ?? earlier?.purge;
        return { [detachAnnotation]: JSON.stringify({ force, purge, by, at: earlier?.at ?? at }) };
      });
    }
    case 'approve': {
      const { revision } = parse(REQUEST_SCHEMAS.approve);
      if (!target.approve) throw unsupported();
      return target.approve(dependencies, revision, by);
    }
  }
}

/** Checks a request and stores it in the cluster. Once this returns, the request survives any restart. */
export async function storeRequest(
  dependencies: Dependencies,
  target: RequestTarget,
  request: SignalledRequest,
  by: string,
): Promise<void> {
  await applyRequest(dependencies, target, request, by);
  const details = isRecord(request.payload) && JSON.stringify(request.payload) !== '{}' ? request.payload : undefined;
  await recordHistory(dependencies.store, { target: target.id, action: request.name, by, details });
}
