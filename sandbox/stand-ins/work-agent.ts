import {
  ManifestWork,
  WORK_FINALIZER,
  type ManifestConfig,
  type ManifestStatus,
  type ResourceIdentifier,
} from '../../activities/shared/ocm.ts';
import { identifierOf } from '../../activities/shared/works.ts';
import type { KubeClient } from '../../kube/client.ts';
import { mergeConditions, setConditions, type Condition } from '../../kube/conditions.ts';
import { edit, editMetadata } from '../../kube/edit.ts';
import { hashOf, isDeleting, isSubset, type KubeObject } from '../../kube/objects.ts';
import { control } from './controller.ts';
import { applyManifest } from './work-apply.ts';
import { feedbackValues } from './work-feedback.ts';

const FEEDBACK_MS = 300;
const DRIFT_REPAIR_MS = 5 * 60_000;
const EPOCH = '1970-01-01T00:00:00Z';

interface Delivered {
  manifest: KubeObject;
  identifier: ResourceIdentifier;
  config?: ManifestConfig;
  /** Whether the object goes when the work does. Settled when the work is applied, not when it is deleted. */
  isOwned: boolean;
  failure?: string;
}

interface AppliedWork {
  uid?: string;
  generation?: number;
  at: number;
  objects: Delivered[];
}

const keyOf = ({ group, resource, namespace, name }: ResourceIdentifier): string =>
  [group, resource, namespace, name].join('/');

function isOrphaned({ spec }: ManifestWork, identifier: ResourceIdentifier): boolean {
  const { propagationPolicy, selectivelyOrphans } = spec?.deleteOption ?? {};
  const isListed = selectivelyOrphans?.orphaningRules.some((rule) => keyOf(rule) === keyOf(identifier)) ?? false;
  return propagationPolicy === 'Orphan' || (propagationPolicy === 'SelectivelyOrphan' && isListed);
}

function condition(type: string, holds: boolean, message: string, observedGeneration?: number): Condition {
  return { type, status: holds ? 'True' : 'False', reason: holds ? type : `Not${type}`, message, observedGeneration };
}

/** A stand-in for OCM's work agent. It uses an administrator's rights, or the work's executor where there is one. */
export class WorkAgent {
  private readonly applied = new Map<string, AppliedWork>();

  constructor(private readonly cluster: KubeClient) {}

  run(hub: KubeClient, namespace: string, signal: AbortSignal): void {
    control(hub, ManifestWork, { namespace, signal }, async (work, isGone) => {
      if (isGone) return undefined; // Its objects stay: the real agent would evict them only after an hour.
      if (isDeleting(work)) return this.remove(hub, work);
      await editMetadata(hub, work, { addFinalizers: [WORK_FINALIZER] });
      const applied = await this.apply(work);
      await this.report(hub, work, applied);
      return applied.objects.some(({ config, failure }) => failure ?? config?.feedbackRules)
        ? FEEDBACK_MS
        : DRIFT_REPAIR_MS;
    });
  }

  forget(): void {
    this.applied.clear();
  }

  private async apply(work: ManifestWork): Promise<AppliedWork> {
    const { name, uid, generation } = work.metadata;
    const before = this.applied.get(name);
    const isCurrent =
      before && before.uid === uid && before.generation === generation && Date.now() - before.at < DRIFT_REPAIR_MS;
    if (isCurrent && !before.objects.some(({ failure }) => failure)) return before;

    const account = work.spec?.executor?.subject.serviceAccount;
    const client = account
      ? this.cluster.with({ impersonate: `system:serviceaccount:${account.namespace}:${account.name}` })
      : this.cluster;
    const objects: Delivered[] = [];
    for (const manifest of work.spec?.workload?.manifests ?? []) {
      const delivered: Delivered = {
        manifest,
        identifier: { resource: '', name: manifest.metadata.name },
        isOwned: false,
      };
      objects.push(delivered);
      try {
        const identifier = (delivered.identifier = identifierOf(await this.cluster.resourceOf(manifest), manifest));
        delivered.config = work.spec?.manifestConfigs?.find(
          (config) => keyOf(config.resourceIdentifier) === keyOf(identifier),
        );
        delivered.isOwned =
          before?.objects.some((old) => old.isOwned && keyOf(old.identifier) === keyOf(identifier)) ?? false;
        await applyManifest(client, manifest, delivered.config?.updateStrategy);
        delivered.isOwned = !isOrphaned(work, identifier) && delivered.config?.updateStrategy?.type !== 'ReadOnly';
      } catch (error) {
        delivered.failure = `Failed to apply manifest: ${(error as Error).message}`;
      }
    }
    const kept = new Set(objects.map(({ identifier }) => keyOf(identifier)));
    await this.release(
      name,
      (before?.objects ?? []).filter(({ identifier }) => !kept.has(keyOf(identifier))),
    );
    const after = { uid, generation, at: Date.now(), objects };
    this.applied.set(name, after);
    return after;
  }

  /** Deletes the objects that no other work owns. Returns whether they are all gone. */
  private async release(workName: string, objects: Delivered[]): Promise<boolean> {
    const others = [...this.applied].flatMap(([name, work]) => (name === workName ? [] : work.objects));
    const shared = new Set(others.filter(({ isOwned }) => isOwned).map(({ identifier }) => keyOf(identifier)));
    const doomed = objects.filter(({ isOwned, identifier }) => isOwned && !shared.has(keyOf(identifier)));
    const left = await Promise.all(
      doomed.map(async ({ manifest }) => {
        const live = await this.cluster.get(manifest);
        if (live && !isDeleting(live)) await this.cluster.delete(live);
        return live;
      }),
    );
    return left.every((live) => !live);
  }

  private async remove(hub: KubeClient, work: ManifestWork): Promise<number | undefined> {
    const { name, generation } = work.metadata;
    const applied = this.applied.get(name);
    if (applied) {
      await setConditions(hub, work, condition('Deleting', true, 'The work is being deleted', generation));
      if (!(await this.release(name, applied.objects))) return FEEDBACK_MS;
      this.applied.delete(name);
    }
    await editMetadata(hub, work, { removeFinalizers: [WORK_FINALIZER] });
    return undefined;
  }

  private async report(hub: KubeClient, work: ManifestWork, { objects, generation }: AppliedWork): Promise<void> {
    const lives = await Promise.all(objects.map(({ manifest }) => this.cluster.get(manifest).catch(() => undefined)));
    const manifests = objects.map(({ manifest, identifier, config, failure }, ordinal): ManifestStatus => {
      const live = lives[ordinal];
      const values = live ? feedbackValues(live, config) : [];
      const conditions = [
        condition('Applied', !failure, failure ?? 'Applied'),
        condition('Available', Boolean(live), live ? 'It exists' : 'It does not exist'),
      ];
      return {
        resourceMeta: {
          namespace: '',
          ...identifier,
          ordinal,
          kind: manifest.kind,
          version: manifest.apiVersion.split('/').at(-1),
        },
        conditions: conditions.map((entry) => ({ ...entry, lastTransitionTime: EPOCH })),
        statusFeedback: values.length > 0 ? { values } : {},
      };
    });
    await edit(
      hub,
      work,
      ({ status, metadata }) => {
        const conditions = mergeConditions(status?.conditions, [
          condition('Applied', !objects.some(({ failure }) => failure), 'The outcome of applying the work', generation),
          // Like the real agent's, this names the latest generation whether or not that has been applied.
          condition('Available', lives.every(Boolean), 'Whether every object exists', metadata.generation),
        ]);
        const known = status?.resourceStatus?.manifests ?? [];
        const isSame = isSubset(manifests, known) && hashOf(manifests.map(valuesOf)) === hashOf(known.map(valuesOf));
        return conditions || !isSame ? { status: { conditions, resourceStatus: { manifests } } } : undefined;
      },
      { subresource: 'status' },
    );
  }
}

const valuesOf = ({ statusFeedback }: ManifestStatus): unknown => statusFeedback?.values ?? [];
