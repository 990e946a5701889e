import { isDeepStrictEqual } from 'node:util';
import { APPLIED_HASH_ANNOTATION } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { definedResource } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { ManifestWork, ResourceIdentifier } from '../shared/ocm.ts';
import { identifierOf } from '../shared/works.ts';
import { hubWorkOf, operatorWorkOf, WORK_LABEL, WORK_LABEL_VALUE } from './names.ts';

export interface Works {
  operatorWork?: ManifestWork;
  hubWork?: ManifestWork;
}

export async function readWorks(hub: KubeClient, cluster: string): Promise<Works> {
  const [operatorWork, hubWork] = await Promise.all([hub.get(operatorWorkOf(cluster)), hub.get(hubWorkOf(cluster))]);
  return { operatorWork, hubWork };
}

/** True also for the works of the Go controller, which are taken over in place. */
export function isOurs({ metadata: { labels, annotations } }: ManifestWork): boolean {
  return labels?.[WORK_LABEL] === WORK_LABEL_VALUE || annotations?.[APPLIED_HASH_ANNOTATION] !== undefined;
}

export const FOREIGN_WORK = 'ManifestWork belongs to someone else';

export function refuseForeign(work: ManifestWork): void {
  if (isOurs(work)) return;
  throw new Problem(FOREIGN_WORK, `${describeObject(work)} was not made for a hub install`, {
    blockedBy: describeObject(work),
    nextAction: `Delete it, or label it ${WORK_LABEL}=${WORK_LABEL_VALUE} to have it overwritten.`,
  });
}

/** Others can edit a work, and an API server without OCM's webhook stores manifests that have no name. */
export function manifestsIn(work: ManifestWork | undefined): KubeObject[] {
  return (work?.spec?.workload?.manifests ?? []).filter(
    (manifest: Partial<KubeObject>) => manifest.metadata?.name && definedResource(manifest as KubeObject),
  );
}

export function identify(manifest: KubeObject): ResourceIdentifier {
  const resource = definedResource(manifest);
  if (!resource) throw new TypeError('Only declared kinds are delivered');
  return identifierOf(resource, manifest);
}

export function manifestIn(work: ManifestWork | undefined, reference: KubeObject): KubeObject | undefined {
  return manifestsIn(work).find((manifest) => isDeepStrictEqual(identify(manifest), identify(reference)));
}

/** Whether the agent may create the object, but not yet change one that it finds. */
export function isCreateOnly(work: ManifestWork | undefined, reference: KubeObject): boolean {
  const { resource, name } = identify(reference);
  return (work?.spec?.manifestConfigs ?? []).some(
    ({ resourceIdentifier: target, updateStrategy }) =>
      target.resource === resource && target.name === name && updateStrategy?.type === 'CreateOnly',
  );
}
