import { refuseIfDeleting } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { hasStatus } from '../../kube/errors.ts';
import { CertificateSigningRequest } from '../../kube/kinds.ts';
import { describeObject, isDeleting } from '../../kube/objects.ts';
import { CLUSTER_NAME_LABEL, ManifestWork, POSTPONE_DELETE_ANNOTATION } from '../shared/ocm.ts';
import { applyFailureOf, putWork } from '../shared/works.ts';
import { agentReportOf, reportedConditions, type AgentReport } from './agent-status.ts';
import type { ObservabilityContext } from './context.ts';
import { readFootprint } from './footprint.ts';
import { clusterIntent, type Held, type Removal } from './intent.ts';
import { ObservabilityAddon, type AddOn } from './kinds.ts';
import { flavourOf, renderClusterManifests, type Flavour } from './manifests.ts';
import { readRegistries } from './mirrors.ts';
import {
  ADDON_NAME,
  ADDON_NAME_LABEL,
  AGENT_FINALIZER,
  AGENT_RESOURCE_NAME,
  MANUAL_INSTALL_ANNOTATION,
  workNameOf,
} from './names.ts';
import { asRival, noteTakeover, writerOfWork, type Rival } from './other-writers.ts';
import { deleteAll, owned, OWNED_LABELS, refuseUnlessOwned } from './ownership.ts';
import { deploymentConfigFor, register, updateAddOnStatus } from './registration.ts';
import { isSwitchedOn } from './settings.ts';

export const ADDON_REQUESTS_SELECTOR = `${ADDON_NAME_LABEL}=${ADDON_NAME}`;

export interface Placed {
  state: 'placed';
  flavour: Flavour;
  work: string;
  wasCreated: boolean;
  /** Whether the work agent has applied any version of the work. */
  isDelivered: boolean;
  applyFailure?: string;
  agent?: AgentReport;
  /** Why an agent that has not reported can have no credentials for the hub. */
  unsigned?: { isRegistered: boolean; object: string };
  /** From when an agent that is not running counts as stuck. */
  dueAt: number;
}

export type Wait = 'labels' | 'inputs' | 'namespace';

export type Placement =
  | Held
  | Removal
  | Placed
  | { state: 'waiting'; for: Wait }
  | { state: 'manual' }
  | { state: 'contested'; rival: Rival }
  | { state: 'workMissing' };

/** The agent writes its status here. Undefined if the cluster's namespace does not exist yet. */
async function ensureResource(
  hub: KubeClient,
  namespace: string,
  live?: ObservabilityAddon,
): Promise<ObservabilityAddon | undefined> {
  if (live) {
    refuseUnlessOwned(live);
    const changes = isDeleting(live) ? { removeFinalizers: [AGENT_FINALIZER] } : { labels: OWNED_LABELS };
    const edited = await editMetadata(hub, live, changes);
    if (edited?.metadata.finalizers?.length) refuseIfDeleting(edited);
    if (edited && !isDeleting(edited)) return edited;
  }
  try {
    return await hub.create(owned({ ...ObservabilityAddon.named(AGENT_RESOURCE_NAME, namespace), spec: {} }));
  } catch (error) {
    if (hasStatus(error, 404) && error.details.kind === 'namespaces') return undefined;
    throw error;
  }
}

async function findUnsigned(hub: KubeClient, cluster: string, addOn: AddOn): Promise<Placed['unsigned']> {
  if (!addOn.status?.registrations?.length) return { isRegistered: false, object: describeObject(addOn) };
  const labelSelector = `${ADDON_REQUESTS_SELECTOR},${CLUSTER_NAME_LABEL}=${cluster}`;
  const request = (await hub.list(CertificateSigningRequest, { labelSelector })).find(
    ({ status }) => !status?.certificate,
  );
  return request && { isRegistered: true, object: describeObject(request) };
}

/** Brings one cluster's objects in line with the published inputs. Without `mayCreateWork`, a missing work stays so. */
export async function placeAddon(
  context: ObservabilityContext,
  name: string,
  mayCreateWork: boolean,
): Promise<Placement> {
  const { hub, config } = context;
  const intent = await clusterIntent(context, name);
  if (intent.state !== 'wanted') return intent;
  const { cluster } = intent;
  const flavour = flavourOf(cluster);
  if (!flavour) return { state: 'waiting', for: 'labels' };

  const [published, live] = await Promise.all([context.published(), readFootprint(hub, name)]);
  if (!live.work && !live.resource && isSwitchedOn(cluster, MANUAL_INSTALL_ANNOTATION)) return { state: 'manual' };
  if (!live.work && !mayCreateWork) return { state: 'workMissing' };
  const writer = writerOfWork(live.work);
  const rival = await asRival(context, writer, name, live.addOn);
  if (rival) return { state: 'contested', rival };

  const deploymentConfig = await deploymentConfigFor(hub, live.addOn, published);
  if (!published.inputs || !deploymentConfig) return { state: 'waiting', for: 'inputs' };
  const manifests = renderClusterManifests(published.inputs, {
    name,
    agentNamespace: config.agentNamespace,
    flavour,
    config: deploymentConfig,
    registries: await readRegistries(hub, cluster),
  });

  const resource = await ensureResource(hub, name, live.resource);
  if (!resource) return { state: 'waiting', for: 'namespace' };
  const { addOn, annotations } = await register(context, { cluster: name, namespace: name }, live);
  const reference = ManifestWork.named(workNameOf(name), name, {
    annotations: { ...annotations, [POSTPONE_DELETE_ANNOTATION]: '' },
  });
  const { object: work, change } = await putWork(hub, owned({ ...reference, spec: { workload: { manifests } } }), {
    live: live.work ?? null,
    guard: refuseUnlessOwned,
  });
  await noteTakeover(hub, addOn, writer);
  await updateAddOnStatus(hub, addOn, reportedConditions(resource));
  await deleteAll(hub, live.strays);

  const agent = agentReportOf(resource);
  const isDelivered = conditionOf(work, 'Applied') !== undefined;
  return {
    state: 'placed',
    flavour,
    work: describeObject(work),
    wasCreated: change === 'created',
    isDelivered,
    applyFailure: applyFailureOf(work),
    agent,
    unsigned: isDelivered && !agent ? await findUnsigned(hub, name, addOn) : undefined,
    dueAt: Date.parse(work.metadata.creationTimestamp ?? '') + config.agentTimeout,
  };
}
