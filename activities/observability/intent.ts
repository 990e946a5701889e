import { isDeleting, type StringMap } from '../../kube/objects.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import { isDetaching, openCluster } from '../shared/clusters.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import { detachOf, pauseOf, storedAnnotations, type Pause } from '../shared/requests.ts';
import type { ObservabilityContext } from './context.ts';
import type { MultiClusterObservability } from './kinds.ts';
import { FAMILY, GLOBAL_KEY, HUB_CLUSTER_NAME, HUB_KEY, HUB_NAMESPACE, OPT_OUT_ANNOTATION } from './names.ts';
import { isHubItself } from './ownership.ts';
import { settingsPauseOf, switchedOffBy, type SwitchedOff } from './settings.ts';

/** Why a cluster should not have the add-on. */
export type Unwanted = SwitchedOff | 'gone' | 'detaching' | 'optedOut' | 'labelled' | 'isHub';

export interface Paused {
  state: 'paused';
  pause: Pause;
}

/** Why a workflow may do nothing at all. */
export type Held = Paused | { state: 'unselected' };

interface Wanted {
  state: 'wanted';
  settings: MultiClusterObservability;
}

export interface Removal {
  state: 'unwanted';
  reason: Unwanted;
  /** Whether someone asked not to wait for the agent. */
  force?: boolean;
  /** Whether the Go operator, if it runs, would put the add-on back. */
  isDisputed?: boolean;
}

type FleetIntent = Paused | Wanted | { state: 'unwanted'; reason: SwitchedOff };

export function coversWholeFleet({
  clusterSelector: { matchLabels = {}, matchExpressions = [] },
}: Dependencies): boolean {
  return Object.keys(matchLabels).length === 0 && matchExpressions.length === 0;
}

export function exclusionOf(cluster: ManagedCluster): Unwanted | undefined {
  const { labels, annotations } = cluster.metadata;
  if (isDetaching(cluster)) return 'detaching';
  if (isHubItself(cluster)) return 'isHub';
  if (labels?.observability === 'disabled') return 'labelled';
  return detachOf(annotations, OPT_OUT_ANNOTATION) && 'optedOut';
}

/** The Go operator knows the hub by its name alone, and nothing of a detach. */
export function isServedByOperator(cluster: ManagedCluster): boolean {
  const { name, labels } = cluster.metadata;
  return name !== HUB_CLUSTER_NAME && labels?.observability !== 'disabled' && !isDeleting(cluster);
}

async function fleetIntent(context: ObservabilityContext, pause?: Pause): Promise<FleetIntent> {
  const settings = await context.settings();
  pause ??= settingsPauseOf(settings, context.config);
  if (pause) return { state: 'paused', pause };
  if (!settings) return { state: 'unwanted', reason: 'noSettings' };
  const reason = switchedOffBy(settings);
  return reason ? { state: 'unwanted', reason } : { state: 'wanted', settings };
}

const requestsOf = (context: Dependencies, key: string): Promise<StringMap | undefined> =>
  storedAnnotations(context, `${FAMILY}:${key}`);

/** Every step begins with one of the three functions below, so it acts on a live read and a pause holds it. */
export async function globalIntent(context: ObservabilityContext): Promise<FleetIntent> {
  return fleetIntent(context, pauseOf(await requestsOf(context, GLOBAL_KEY), FAMILY, GLOBAL_KEY));
}

export async function clusterIntent(
  context: ObservabilityContext,
  name: string,
): Promise<Held | Removal | (Wanted & { cluster: ManagedCluster })> {
  // The objects in this namespace are the hub's own, whatever a cluster is called.
  if (name === HUB_NAMESPACE) return { state: 'unselected' };
  const [found, fleet] = await Promise.all([openCluster(context, FAMILY, name), fleetIntent(context)]);
  if (found.state === 'unselected' || found.state === 'paused') return found;
  if (fleet.state === 'paused') return fleet;
  if (found.state === 'gone') return { state: 'unwanted', reason: 'gone' };

  const { cluster } = found;
  const { annotations } = cluster.metadata;
  const force = [detachOf(annotations), detachOf(annotations, OPT_OUT_ANNOTATION)].some((request) => request?.force);
  const reason = exclusionOf(cluster);
  const isDisputed = reason !== 'optedOut' && fleet.state === 'wanted' && isServedByOperator(cluster);
  // An opt-out spares the Go operator's objects, and switching metrics off does not.
  if (reason && (reason !== 'optedOut' || fleet.state === 'wanted'))
    return { state: 'unwanted', reason, force, isDisputed };
  return fleet.state === 'wanted' ? { ...fleet, cluster } : { ...fleet, force };
}

/** The hub needs no ManagedCluster. If it has one, that one's labels and pause count. */
export async function hubIntent(context: ObservabilityContext): Promise<Held | Removal | Wanted> {
  const { hub, clusterSelector } = context;
  const [requests, named] = await Promise.all([
    requestsOf(context, HUB_KEY),
    hub.get(ManagedCluster.named(HUB_CLUSTER_NAME)),
  ]);
  const self =
    named ?? (await hub.list(ManagedCluster, { labelSelector: 'local-cluster=true', metadataOnly: true }))[0];
  const labels = self ? self.metadata.labels : { name: HUB_CLUSTER_NAME, 'local-cluster': 'true' };
  if (!matchesSelector(clusterSelector, labels)) return { state: 'unselected' };

  const pause =
    pauseOf(requests, FAMILY, HUB_KEY) ?? (self && pauseOf(self.metadata.annotations, FAMILY, self.metadata.name));
  const fleet = await fleetIntent(context, pause);
  return fleet.state === 'wanted' && detachOf(requests, OPT_OUT_ANNOTATION)
    ? { state: 'unwanted', reason: 'optedOut' }
    : fleet;
}
