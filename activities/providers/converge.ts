import { apply, createByApply, refuseIfDeleting } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { describeChanges } from '../../kube/diff.ts';
import { editMetadata, retryOnConflict, type MapChanges, type MetadataChanges } from '../../kube/edit.ts';
import { FIELD_MANAGER, isRecord, type KubeObject, type StringMap } from '../../kube/objects.ts';
import { clientConfigsOf } from './fields.ts';
import { withInjectedFields } from './injected.ts';
import { isCrd, isNamespace } from './names.ts';
import { collisionOf, isOurs, type Claim } from './ownership.ts';

/** Kinds whose content is the release's alone. In others, controllers may have fields to fill in. */
const WHOLLY_OWNED =
  /^(CustomResourceDefinition|Deployment|DaemonSet|StatefulSet|Service|ConfigMap|Secret|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?)$/;

export interface Converged {
  /** Undefined if the object had to be created. */
  before?: KubeObject;
  after: KubeObject;
  /** The two can also differ because someone else wrote between them. */
  isWritten: boolean;
}

/** A label or annotation whose key ends in `-` asks for that key to be removed. */
export function splitRemovals(object: KubeObject): { manifest: KubeObject; removals: MetadataChanges } {
  const split = (map: StringMap = {}): [StringMap, MapChanges] => [
    Object.fromEntries(Object.entries(map).filter(([key]) => !key.endsWith('-'))),
    Object.fromEntries(Object.keys(map).flatMap((key) => (key.endsWith('-') ? [[key.slice(0, -1), null]] : []))),
  ];
  const [labels, oldLabels] = split(object.metadata.labels);
  const [annotations, oldAnnotations] = split(object.metadata.annotations);
  return {
    manifest: { ...object, metadata: { ...object.metadata, labels, annotations } },
    removals: { labels: oldLabels, annotations: oldAnnotations },
  };
}

function ownsFieldBesides(fields: unknown, ignored: string[]): boolean {
  return Object.entries(isRecord(fields) ? fields : {}).some(
    ([name, inner]) => !ignored.includes(name) && (JSON.stringify(inner) === '{}' || ownsFieldBesides(inner, ignored)),
  );
}

/** An apply leaves others' fields in place: an added container would stay, and an edited port would be doubled. */
function mayHaveForeignContent(manifest: KubeObject, live: KubeObject): boolean {
  if (!WHOLLY_OWNED.test(manifest.kind)) return false;
  const isFilledByOthers = !manifest.data || manifest.type === 'kubernetes.io/service-account-token';
  if (manifest.kind === 'Secret' && (isFilledByOthers || (manifest.type ?? 'Opaque') !== live.type)) return false;
  const ignored = isCrd(manifest) && clientConfigsOf(manifest).size > 0 ? ['f:caBundle'] : [];
  return (live.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) =>
      manager !== FIELD_MANAGER &&
      ownsFieldBesides(
        Object.fromEntries(Object.entries(fieldsV1 ?? {}).filter(([name]) => !/^f:(metadata|status)$/.test(name))),
        ignored,
      ),
  );
}

async function replaceContent(hub: KubeClient, manifest: KubeObject, live: KubeObject): Promise<KubeObject> {
  const whole = { ...withInjectedFields(manifest, live), metadata: live.metadata };
  const isSame = describeChanges(live, await hub.replace(whole, { dryRun: true })).length === 0;
  return isSame ? live : hub.replace(whole);
}

/** Makes one object what the release says, and writes only on a difference. */
export function converge(hub: KubeClient, claim: Claim, object: KubeObject, mayExist: boolean): Promise<Converged> {
  const { manifest, removals } = splitRemovals(object);
  const guard = (live: KubeObject): void => {
    const collision = collisionOf(claim, manifest, live);
    if (collision) throw collision;
  };
  return retryOnConflict(async (attempt) => {
    const before = mayExist || attempt > 1 ? await hub.get(manifest) : undefined;
    if (!before) return { after: await createByApply(hub, manifest), isWritten: true };
    refuseIfDeleting(before);
    // A Namespace is shared with whoever made it, and used as it is.
    if (isNamespace(before) && !isOurs(claim, before)) return { before, after: before, isWritten: false };
    guard(before);
    const live = mayHaveForeignContent(manifest, before) ? await replaceContent(hub, manifest, before) : before;
    const { object: applied, change } = await apply(hub, manifest, { live, guard });
    const after = (await editMetadata(hub, applied, removals)) ?? applied;
    const hasTried = live !== before || change !== 'unchanged' || after !== applied;
    return { before, after, isWritten: hasTried && after.metadata.resourceVersion !== before.metadata.resourceVersion };
  });
}

/** The paths of the fields that differ, without their values. */
export function changedPaths(before: KubeObject, after: KubeObject): string[] {
  return describeChanges(before, after).map((line) => line.slice(2, line.indexOf(': ')));
}
