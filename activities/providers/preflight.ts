import PQueue from 'p-queue';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { ProviderContext } from './context.ts';
import { splitRemovals } from './converge.ts';
import { droppedStoredVersions, versionNamesOf } from './fields.ts';
import { identityOf, isCrd, isDeployment, isNamespace } from './names.ts';
import { collisionOf, CONCURRENCY, listOwned } from './ownership.ts';
import { loadRevision, type ProviderRecord } from './record.ts';
import type { Desired } from './revision.ts';

function storedVersionProblem(manifest: KubeObject, live: KubeObject): Problem | undefined {
  const dropped = isCrd(manifest) ? droppedStoredVersions(manifest, live) : [];
  if (dropped.length === 0) return undefined;
  const blockedBy = describeObject(live);
  return new Problem('Stored version dropped', `${blockedBy} may have objects stored as ${dropped.join(', ')}`, {
    blockedBy,
    nextAction: "Migrate the stored objects and remove that version from the CRD's status.storedVersions.",
  });
}

/** A dry-run create is validated even if the object exists. Other refusals can be due to objects that come first. */
async function validationProblem(hub: KubeClient, manifest: KubeObject): Promise<Problem | undefined> {
  try {
    await hub.create(splitRemovals(manifest).manifest, { dryRun: true });
  } catch (error) {
    if (hasStatus(error, 400, 413, 422) && !error.message.includes('already allocated'))
      return new Problem(error.reason, error.message, {
        nextAction: 'Correct the release, or the values put into it.',
      });
  }
  return undefined;
}

/** Everything that would stop a revision half-way, found without writing. */
export async function preflight(
  context: ProviderContext,
  key: string,
  record: ProviderRecord,
  desired: Desired,
): Promise<Problem[]> {
  const { hub, config } = context;
  const claim = { key, inventory: record.inventory, adopt: config.adopt };
  const isComplete = desired.problems.length === 0;
  const objects = desired.objects.filter((object) => !desired.unserved.has(object));
  const [owned, good] = await Promise.all([listOwned(hub, key, objects), loadRevision(context, key, record.good)]);
  const running = new Map(record.rollout ? [] : good?.objects.map((object) => [identityOf(object), object]));

  /** CRDs are large, so one of ours is fetched only if it could lose a version. */
  const needsLook = (object: KubeObject): boolean => {
    if (!owned.has(identityOf(object))) return !isNamespace(object);
    const before = running.get(identityOf(object));
    return isCrd(object) && (!before || versionNamesOf(before).some((name) => !versionNamesOf(object).includes(name)));
  };
  const found = await new PQueue({ concurrency: CONCURRENCY }).addAll(
    objects.map((object) => async () => {
      const [live, invalid] = await Promise.all([
        needsLook(object) ? hub.get(object) : undefined,
        isComplete && !isCrd(object) ? validationProblem(hub, object) : undefined,
      ]);
      return [live && (collisionOf(claim, object, live) ?? storedVersionProblem(object, live)), invalid];
    }),
  );

  const problems = [...desired.problems, ...found.flat().filter((problem) => problem !== undefined)];
  if (isComplete && record.inventory.some(isDeployment) && !desired.objects.some(isDeployment)) {
    const nextAction = 'Check that the release is whole. To stop managing the provider, detach it.';
    problems.push(new Problem('No controller', 'the release would remove every Deployment', { nextAction }));
  }
  return problems;
}
