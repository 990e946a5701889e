import type { KubeClient } from '../../kube/client.ts';
import { edit, editMetadata } from '../../kube/edit.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { POSTPONE_DELETE_ANNOTATION, type ManifestWork } from '../shared/ocm.ts';
import type { ObservabilityContext } from './context.ts';
import { narrowed, objectsOf, readFootprint, type Footprint } from './footprint.ts';
import { clusterIntent, coversWholeFleet, type Removal } from './intent.ts';
import { ObservabilityAddon } from './kinds.ts';
import { AGENT_FINALIZER, GO_OPERATOR } from './names.ts';
import { asRival, writerOfWork, type Rival, type Writer } from './other-writers.ts';
import { deleteAll, isOurs, isOwned, restoreEndsAt } from './ownership.ts';
import { unregister } from './registration.ts';

/** An object that is deleted, but not gone. */
export interface Lingering {
  object: string;
  finalizers: string[];
  /** When its finalizers have had their time. */
  dueAt: number;
}

export type Withdrawal =
  /** `kept` names the objects that are not Fleetwright's to remove. */
  | { state: 'absent'; kept: string[] }
  | { state: 'contested'; rival: Rival }
  | { state: 'restoring'; until: number }
  | { state: 'withdrawn'; cleaning?: Lingering; hasAgent: boolean };

export interface Remainder {
  lingering?: Lingering;
  kept: string[];
}

interface Survey {
  removable: Footprint;
  kept: string[];
}

async function survey(context: ObservabilityContext, name: string, { reason }: Removal): Promise<Survey> {
  // The Go operator knows nothing of an opt-out and would put its objects back. And a cluster that is gone has no
  // labels, so under a selector only Fleetwright's own mark shows that it was in scope.
  const counts = reason === 'optedOut' || (reason === 'gone' && !coversWholeFleet(context)) ? isOurs : isOwned;
  const footprint = await readFootprint(context.hub, name);
  return {
    removable: narrowed(footprint, counts),
    kept: objectsOf(footprint)
      .filter((object) => !counts(object))
      .map(describeObject),
  };
}

/** Runs a step on what is there now. Null if the cluster has meanwhile been paused, or is wanted again. */
async function removalStep<T>(
  context: ObservabilityContext,
  name: string,
  run: (found: Survey, removal: Removal) => Promise<T>,
): Promise<T | null> {
  const intent = await clusterIntent(context, name);
  return intent.state === 'unwanted' ? run(await survey(context, name, intent), intent) : null;
}

export function lingering({ config }: ObservabilityContext, object: KubeObject | undefined): Lingering | undefined {
  if (!object) return undefined;
  const { finalizers = [], deletionTimestamp } = object.metadata;
  const deletedAt = deletionTimestamp ? Date.parse(deletionTimestamp) : Date.now();
  return { object: describeObject(object), finalizers, dueAt: deletedAt + config.cleanupTimeout };
}

async function dropResourceFrom(hub: KubeClient, work: ManifestWork): Promise<void> {
  await edit(hub, work, (current) => {
    const before = current.spec?.workload?.manifests ?? [];
    const manifests = before.filter(({ kind }) => kind !== ObservabilityAddon.kind);
    return manifests.length < before.length && !isDeleting(current) ? { spec: { workload: { manifests } } } : undefined;
  });
}

function otherWriterOf(footprint: Footprint): Writer | undefined {
  const theirs = objectsOf(footprint).find((object) => !isOurs(object));
  return writerOfWork(footprint.work) ?? (theirs && { manager: GO_OPERATOR, object: describeObject(theirs) });
}

/** The first phase: the agent loses its ObservabilityAddon, which makes it clean up while it still runs. */
export function withdrawAddon(context: ObservabilityContext, name: string): Promise<Withdrawal | null> {
  const { hub, config } = context;
  return removalStep(context, name, async ({ removable, kept }, { reason, isDisputed }): Promise<Withdrawal> => {
    const { resource, work, addOn, settingsBinding } = removable;
    if (objectsOf(removable).length === 0) return { state: 'absent', kept };
    const rival = isDisputed && (await asRival(context, otherWriterOf(removable), name, undefined));
    if (rival) return { state: 'contested', rival };
    const isForAbsence = reason === 'gone' || reason === 'noSettings';
    const until = isForAbsence && restoreEndsAt([work, addOn], settingsBinding, config.restoreGrace);
    if (until) return { state: 'restoring', until };

    await deleteAll(hub, [resource]);
    if (work) await dropResourceFrom(hub, work);
    const cleaning = lingering(context, resource && (await hub.get(resource)));
    return { state: 'withdrawn', cleaning, hasAgent: (work ?? addOn) !== undefined };
  });
}

/** Removes the agent's finalizer, and no one else's. */
export function releaseAgentFinalizer(
  context: ObservabilityContext,
  name: string,
): Promise<{ held?: Lingering } | null> {
  return removalStep(context, name, async ({ removable: { resource } }) => {
    const released = resource && (await editMetadata(context.hub, resource, { removeFinalizers: [AGENT_FINALIZER] }));
    return { held: released?.metadata.finalizers?.length ? lingering(context, released) : undefined };
  });
}

/** The second phase: everything else. */
export function removeAddon(context: ObservabilityContext, name: string): Promise<Remainder | null> {
  const { hub } = context;
  return removalStep(context, name, async ({ removable, kept }, removal) => {
    if (removable.resource) return null;
    const works = [removable.work, ...removable.strays].filter((work) => work !== undefined);
    await Promise.all(
      works.map((work) => editMetadata(hub, work, { annotations: { [POSTPONE_DELETE_ANNOTATION]: null } })),
    );
    await unregister(hub, removable, works);
    const [left] = objectsOf((await survey(context, name, removal)).removable);
    return { lingering: lingering(context, left), kept };
  });
}
