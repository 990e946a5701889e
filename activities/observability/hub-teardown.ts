import { ClusterRole, ClusterRoleBinding, ConfigMap, Deployment, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import type { ObservabilityContext } from './context.ts';
import { narrowed, objectsOf, readFootprint } from './footprint.ts';
import { hubIntent } from './intent.ts';
import { revertMonitoringConfig } from './monitoring-config.ts';
import {
  AGENT_ACCOUNT,
  AGENT_BINDING,
  AGENT_NAME,
  AGENT_ROLE,
  AGGREGATED_ROLE,
  ALERTMANAGER_ACCESSOR,
  CLIENT_CERTIFICATE,
  HUB_INFO_SECRET,
  HUB_NAMESPACE,
  IMAGE_LIST,
  TRUST_SECRET,
} from './names.ts';
import { deleteAll, isOurs, isOwned, restoreEndsAt, vouches } from './ownership.ts';
import { unregister } from './registration.ts';
import { lingering, type Remainder } from './remove.ts';

/** What is applied for the hub's agent. It goes first, so that the agent cannot put its own objects back. */
export const HUB_OBJECTS = [
  Deployment.named(AGENT_NAME, HUB_NAMESPACE),
  ServiceAccount.named(AGENT_ACCOUNT, HUB_NAMESPACE),
  ClusterRoleBinding.named(AGENT_BINDING),
  ClusterRole.named(AGENT_ROLE),
  ClusterRole.named(AGGREGATED_ROLE),
  ConfigMap.named(IMAGE_LIST, HUB_NAMESPACE),
  ...[TRUST_SECRET, ALERTMANAGER_ACCESSOR, HUB_INFO_SECRET, CLIENT_CERTIFICATE].map((name) =>
    Secret.named(name, HUB_NAMESPACE),
  ),
];

/** What the agent creates. */
const COLLECTOR_OBJECTS = [
  Deployment.named('metrics-collector-deployment', HUB_NAMESPACE),
  Deployment.named('uwl-metrics-collector-deployment', HUB_NAMESPACE),
  ConfigMap.named('metrics-collector-serving-certs-ca-bundle', HUB_NAMESPACE),
  ClusterRoleBinding.named('metrics-collector-view'),
];

export type HubRemoval = ({ state: 'removed' } & Remainder) | { state: 'restoring'; until: number };

export async function removeHubAgent(context: ObservabilityContext): Promise<HubRemoval | null> {
  const { hub, config } = context;
  const intent = await hubIntent(context);
  if (intent.state !== 'unwanted') return null;
  const read = async (references: KubeObject[]): Promise<KubeObject[]> =>
    (await Promise.all(references.map((reference) => hub.get(reference)))).filter((live) => live !== undefined);
  const counts = intent.reason === 'optedOut' ? isOurs : isOwned;
  const footprint = narrowed(await readFootprint(hub, HUB_NAMESPACE), counts);
  const { addOn, settingsBinding, resource, work, strays } = footprint;
  const until = intent.reason === 'noSettings' && restoreEndsAt([addOn], settingsBinding, config.restoreGrace);
  if (until) return { state: 'restoring', until };

  // The Go operator's registration vouches for the objects that bear no label, so it goes last.
  const found = await read(HUB_OBJECTS);
  const applied = found.filter((object) => vouches(settingsBinding) || counts(object));
  await deleteAll(hub, applied);
  if (settingsBinding ?? applied.some(({ kind }) => kind === Deployment.kind)) {
    await deleteAll(hub, await read(COLLECTOR_OBJECTS));
    await revertMonitoringConfig(hub);
  }
  await unregister(
    hub,
    footprint,
    [resource, work, ...strays].filter((object) => object !== undefined),
  );

  const [left] = await read([...applied, ...objectsOf(footprint)]);
  const kept = found.filter((object) => !applied.includes(object)).map(describeObject);
  return { state: 'removed', lingering: lingering(context, left), kept };
}
