import { isDeepStrictEqual } from 'node:util';
import { APPLIED_HASH_ANNOTATION } from '../../kube/apply.ts';
import { conditionOf, type Condition } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { hasStatus, KubeError } from '../../kube/errors.ts';
import { hashOf, isDeleting } from '../../kube/objects.ts';
import { Problem, type Advice } from '../../kube/problem.ts';
import { agentNamespaceOf } from '../shared/clusters.ts';
import { AVAILABLE, type ManagedCluster, type ManifestWork } from '../shared/ocm.ts';
import { checkWorkSize, putWork } from '../shared/works.ts';
import type { HubInstallConfig } from './config.ts';
import { standingOf, type HubInstallContext } from './context.ts';
import { customHubOf } from './custom-hub.ts';
import { FOREIGN_WORK, manifestIn, readWorks, refuseForeign, type Works } from './delivery.ts';
import {
  hubDelivery,
  operatorDelivery,
  operatorReportOf,
  type Delivery,
  type HubReport,
  type OperatorReport,
} from './feedback.ts';
import type { Blueprint } from './manifests.ts';
import { HUB_CONDITION, hubWorkOf, operatorWorkOf, PIN_ANNOTATION, SUBSCRIPTION } from './names.ts';
import { choosePin, isSameOrigin, storedPin, type Pin } from './pin.ts';
import { renderHubWork, renderOperatorWork } from './render.ts';

/** Why no work was written. */
export interface Obstacle extends Advice {
  cause: string;
  message: string;
  /** No watch would tell of its end. */
  needsRetry: boolean;
}

export interface InstallFacts {
  state: 'installing';
  pin?: Pin;
  /** Whether this pass has changed the channel or the catalog. */
  hasMoved?: boolean;
  packageAbsence?: string;
  lacksNamespace?: boolean;
  obstacle?: Obstacle;
  operator: Delivery<OperatorReport>;
  hub: Delivery<HubReport>;
  hubWorkDiffers?: boolean;
  isUnreachable: boolean;
  condition?: Condition;
  timeouts: HubInstallConfig['timeouts'];
}

type Written = Partial<InstallFacts> & Pick<Works, 'operatorWork'>;

async function readInputs(context: HubInstallContext, cluster: ManagedCluster): Promise<Omit<Blueprint, 'pin'>> {
  return {
    agentNamespace: agentNamespaceOf(cluster),
    snapshot: context.config.snapshot,
    customHub: customHubOf(cluster) ?? context.config.multiClusterHub,
    pullSecret: await context.pullSecret(),
  };
}

/** A work that is being deleted is left to go, and made again once it has. */
async function write({ hub }: HubInstallContext, work: ManifestWork, live?: ManifestWork): Promise<ManifestWork> {
  if (live && isDeleting(live)) return live;
  return (await putWork(hub, work, { live: live ?? null, guard: refuseForeign })).object;
}

async function differs({ hub }: HubInstallContext, work: ManifestWork, live?: ManifestWork): Promise<boolean> {
  if (live && isDeleting(live)) return false;
  if (live?.metadata.annotations?.[APPLIED_HASH_ANNOTATION] !== hashOf(work.spec)) return true;
  return (await putWork(hub, work, { live, dryRun: true })).change !== 'unchanged';
}

/** Checks the inputs of both works before it writes anything. Null if the cluster changed meanwhile. */
async function writeOperatorWork(
  context: HubInstallContext,
  cluster: ManagedCluster,
  { operatorWork, hubWork }: Works,
): Promise<Written | null> {
  const { hub, config, offer } = context;
  for (const work of [operatorWork, hubWork]) if (work) refuseForeign(work);
  const inputs = await readInputs(context, cluster);
  const pin = await choosePin({ cluster, config, operatorWork, hubWork, offer });
  if ('absence' in pin) return { packageAbsence: pin.absence };
  const wantedOperator = renderOperatorWork(cluster, { ...inputs, pin }, operatorWork);
  const wantedHub = renderHubWork(cluster, { ...inputs, pin }, hubWork);
  for (const work of [wantedOperator, wantedHub]) checkWorkSize(work);

  // First, so that no work ever holds a channel that would be forgotten with it.
  const pinned = await editMetadata(hub, cluster, { annotations: { [PIN_ANNOTATION]: JSON.stringify(pin) } });
  if (!pinned || standingOf(context, config, pinned).state !== 'selected') return null;
  const before = storedPin(cluster, operatorWork);
  try {
    return {
      pin,
      hasMoved: before && !isSameOrigin(before, pin),
      operatorWork: await write(context, wantedOperator, operatorWork),
      hubWorkDiffers: await differs(context, wantedHub, hubWork),
    };
  } catch (error) {
    if (hasStatus(error, 404) && error.details.kind === 'namespaces') return { pin, lacksNamespace: true };
    throw error;
  }
}

/** Bad input and refusals are part of the status, beside what the existing works report. Outages are thrown. */
function asObstacle(error: unknown): Written {
  const isFromServer = error instanceof KubeError;
  if (!(error instanceof Problem) || (isFromServer && !hasStatus(error, 400, 403, 422))) throw error;
  // The watch selects works by a label that someone else's lacks.
  const needsRetry = isFromServer || error.reason === FOREIGN_WORK;
  return { obstacle: { cause: error.reason, message: error.message, ...error.advice, needsRetry } };
}

export async function deliverOperator(
  context: HubInstallContext,
  cluster: ManagedCluster,
): Promise<InstallFacts | null> {
  const { name } = cluster.metadata;
  const before = await readWorks(context.hub, name);
  const written = await writeOperatorWork(context, cluster, before).catch(asObstacle);
  if (!written) return null;

  const { operatorWork = before.operatorWork, ...facts } = written;
  const operator = operatorDelivery(operatorWorkOf(name), operatorWork);
  // A write that leaves the Subscription as it was does not outdate what has just been read about it.
  if (
    isDeepStrictEqual(manifestIn(operatorWork, SUBSCRIPTION)?.spec, manifestIn(before.operatorWork, SUBSCRIPTION)?.spec)
  )
    operator.report ??= operatorReportOf(before.operatorWork);
  return {
    state: 'installing',
    pin: storedPin(cluster, operatorWork),
    ...facts,
    operator,
    hub: hubDelivery(hubWorkOf(name), before.hubWork, operator.report?.installedCSV),
    isUnreachable: (conditionOf(cluster, AVAILABLE)?.status ?? 'True') !== 'True',
    condition: conditionOf(cluster, HUB_CONDITION),
    timeouts: context.config.timeouts,
  };
}

export async function deliverHub(
  context: HubInstallContext,
  cluster: ManagedCluster,
  installedCSV?: string,
): Promise<Delivery<HubReport> | null> {
  const pin = storedPin(cluster, undefined);
  if (!pin) return null;
  const reference = hubWorkOf(cluster.metadata.name);
  const [inputs, live] = await Promise.all([readInputs(context, cluster), context.hub.get(reference)]);
  const work = await write(context, renderHubWork(cluster, { ...inputs, pin }, live), live);
  return hubDelivery(reference, work, installedCSV);
}
