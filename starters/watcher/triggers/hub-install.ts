import { setTimeout as sleep } from 'node:timers/promises';
import type { HubInstallConfig } from '../../../activities/hub-install/config.ts';
import { standingOf } from '../../../activities/hub-install/context.ts';
import { isMissing } from '../../../activities/hub-install/feedback.ts';
import { WITHDRAWN } from '../../../activities/hub-install/index.ts';
import {
  CUSTOM_HUB_ANNOTATION,
  HUB_CONDITION,
  hubWorkOf,
  operatorWorkOf,
  WORK_LABEL,
  WORK_LABEL_VALUE,
} from '../../../activities/hub-install/names.ts';
import { readOffer } from '../../../activities/hub-install/package.ts';
import { exclusionOf, optOutOf } from '../../../activities/hub-install/selection.ts';
import { agentNamespaceOf, isDetaching } from '../../../activities/shared/clusters.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { AVAILABLE, ManifestWork, type ManagedCluster } from '../../../activities/shared/ocm.ts';
import { applyFailureOf } from '../../../activities/shared/works.ts';
import { conditionOf } from '../../../kube/conditions.ts';
import { Namespace, Secret } from '../../../kube/kinds.ts';
import { isDeleting, type KubeObject } from '../../../kube/objects.ts';
import { EVERY_WORKFLOW, trigger, type Trigger, type WatchControl } from '../trigger.ts';
import { clusterTrigger } from './clusters.ts';

const PACKAGE_POLL_MS = 3000;
const MAX_PACKAGE_POLL_MS = 5 * 60_000;
const RELEVANT_ANNOTATION = /^fleetwright\.io\/(hub-|paused$|(paused|detach)-hub-install$)/;

function clusterInputs(cluster: ManagedCluster): unknown {
  const annotations = Object.entries(cluster.metadata.annotations ?? {});
  return [
    annotations.filter(([name]) => RELEVANT_ANNOTATION.test(name) || name === CUSTOM_HUB_ANNOTATION),
    agentNamespaceOf(cluster),
    isDetaching(cluster),
    conditionOf(cluster, AVAILABLE)?.status,
    conditionOf(cluster, HUB_CONDITION),
  ];
}

function workInputs(work: ManifestWork): unknown {
  const { generation, annotations, finalizers } = work.metadata;
  const applied = conditionOf(work, 'Applied');
  return [
    [generation, annotations, isDeleting(work) && finalizers],
    [applied?.status, applied?.observedGeneration, applyFailureOf(work)],
    work.status?.resourceStatus?.manifests?.map((status) => [status.statusFeedback?.values, isMissing(status)]),
  ];
}

function clusterOfWork({ metadata: { name, namespace = '' } }: KubeObject): string[] {
  return [operatorWorkOf, hubWorkOf].some((workOf) => workOf(namespace).metadata.name === name) ? [namespace] : [];
}

/** OLM's package server cannot be watched. It is asked here, once for the fleet, and only while a cluster waits for it. */
async function pollPackage(
  { hub }: Dependencies,
  { source }: HubInstallConfig,
  control: WatchControl,
  waiting: Set<string>,
): Promise<void> {
  for (let delayMs = PACKAGE_POLL_MS; await sleep(delayMs, true, { signal: control.signal }).catch(() => false);) {
    const isOffered = waiting.size > 0 && 'channel' in (await readOffer(hub, source));
    if (isOffered) for (const name of waiting) control.wake(name);
    // Clusters that still wait after being woken have no worker, and their signals would pile up.
    delayMs = isOffered ? Math.min(delayMs * 2, MAX_PACKAGE_POLL_MS) : PACKAGE_POLL_MS;
  }
}

export function hubInstallTriggers(
  dependencies: Dependencies,
  config: HubInstallConfig,
  control: WatchControl,
): Trigger[] {
  const reasonOf = (cluster: ManagedCluster): string | undefined => conditionOf(cluster, HUB_CONDITION)?.reason;
  const waiting = new Set<string>();
  if (!config.channel) void pollPackage(dependencies, config, control, waiting);

  const pullSecretTrigger = (name: string): Trigger =>
    trigger({
      kind: Secret,
      namespace: dependencies.namespace,
      fieldSelector: `metadata.name=${name}`,
      metadataOnly: true,
      concerns: () => EVERY_WORKFLOW,
    });
  return [
    clusterTrigger(dependencies, {
      isWanted: (cluster) =>
        !exclusionOf(config, cluster) && !(optOutOf(cluster) && reasonOf(cluster) === WITHDRAWN.reason),
      inputs: clusterInputs,
      observe(cluster, isDeleted) {
        const isWaiting =
          !isDeleted &&
          reasonOf(cluster) === 'WaitingForPackage' &&
          standingOf(dependencies, config, cluster).state === 'selected';
        waiting[isWaiting ? 'add' : 'delete'](cluster.metadata.name);
      },
    }),
    trigger({
      kind: ManifestWork,
      labelSelector: `${WORK_LABEL}=${WORK_LABEL_VALUE}`,
      listsMetadataOnly: true,
      concerns: clusterOfWork,
      inputs: workInputs,
    }),
    trigger({ kind: Namespace, metadataOnly: true, concerns: ({ metadata }) => [metadata.name], inputs: () => null }),
    ...(config.pullSecret ? [pullSecretTrigger(config.pullSecret)] : []),
  ];
}
