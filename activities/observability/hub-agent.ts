import { apply } from '../../kube/apply.ts';
import { isTrue } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { Deployment, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { ensureClientCertificate, type CertificateDates } from './client-certificate.ts';
import type { ObservabilityContext } from './context.ts';
import { hubIntent, type Held, type Removal } from './intent.ts';
import { renderHubManifests } from './manifests.ts';
import { AGENT_ACCOUNT, CLIENT_CERTIFICATE, HUB_CLUSTER_NAME, HUB_NAMESPACE } from './names.ts';
import { activeOperator, asRival, noteTakeover, writerOfApplied, type Rival } from './other-writers.ts';
import { isOurs, owned, OWNED_LABELS, refuseUnlessOwned, vouches } from './ownership.ts';
import { deploymentConfigFor, readRegistration, register, updateAddOnStatus } from './registration.ts';

export interface HubInstalled {
  state: 'installed';
  deployment: string;
  isAvailable: boolean;
  /** From when an agent that is not running counts as stuck. */
  dueAt: number;
}

export type HubPlacement = Held | Removal | HubInstalled | { state: 'waiting' } | { state: 'contested'; rival: Rival };

/** OpenShift adds its own registry's Secret to each account, and would add it again if it were dropped. */
function withInjectedPullSecrets(wanted: KubeObject, live: KubeObject | undefined): KubeObject {
  if (wanted.kind !== ServiceAccount.kind) return wanted;
  const listed = (account?: KubeObject): { name?: string }[] =>
    (account?.imagePullSecrets ?? []) as { name?: string }[];
  const injected = listed(live).filter(({ name }) => name?.startsWith(`${AGENT_ACCOUNT}-dockercfg-`));
  return { ...wanted, imagePullSecrets: [...listed(wanted), ...injected] };
}

/** The hub's agent is applied directly, so that it runs whether or not the hub manages itself. */
export async function placeHubAgent(context: ObservabilityContext): Promise<HubPlacement> {
  const { hub, config } = context;
  const intent = await hubIntent(context);
  if (intent.state !== 'wanted') return intent;
  const [published, registration] = await Promise.all([context.published(), readRegistration(hub, HUB_NAMESPACE)]);
  const deploymentConfig = await deploymentConfigFor(hub, registration.addOn, published);
  if (!published.inputs || !deploymentConfig) return { state: 'waiting' };

  const objects = await Promise.all(
    renderHubManifests(published.inputs, intent.settings, deploymentConfig).map(async (manifest) => {
      const live = await hub.get(manifest);
      return { wanted: owned(withInjectedPullSecrets(manifest, live)), live };
    }),
  );
  const writers = await Promise.all(objects.map(({ wanted, live }) => writerOfApplied(hub, wanted, live)));
  const writer = writers.findLast(Boolean);
  const rival = await asRival(context, writer, HUB_NAMESPACE, registration.addOn);
  if (rival) return { state: 'contested', rival };

  const existing = objects.map(({ live }) => live);
  if (vouches(registration.settingsBinding)) {
    // Registering ends the vouching, so each object gets its own mark first.
    const certificate = await hub.get(Secret.named(CLIENT_CERTIFICATE, HUB_NAMESPACE));
    for (const live of [...existing, certificate]) if (live) await editMetadata(hub, live, { labels: OWNED_LABELS });
  } else for (const live of existing) if (live) refuseUnlessOwned(live);

  const { addOn } = await register(context, { cluster: HUB_CLUSTER_NAME, namespace: HUB_NAMESPACE }, registration);
  const applied: KubeObject[] = [];
  for (const { wanted, live } of objects)
    applied.push((await apply(hub, wanted, { live: live ?? null, takeFrom: writer?.manager })).object);
  await noteTakeover(hub, addOn, writer);
  await updateAddOnStatus(hub, addOn, []);

  const deployment = applied.find(({ kind }) => kind === Deployment.kind) as KubeObject;
  return {
    state: 'installed',
    deployment: describeObject(deployment),
    isAvailable: isTrue(deployment, 'Available'),
    dueAt: Date.parse(deployment.metadata.creationTimestamp ?? '') + config.agentTimeout,
  };
}

export async function renewHubCertificate(context: ObservabilityContext): Promise<CertificateDates | null> {
  return (await hubIntent(context)).state === 'wanted' ? ensureClientCertificate(context.hub) : null;
}

/** After a placement that did not finish: an agent that Fleetwright installed earlier still needs its certificate. */
export async function renewInstalledHubCertificate(context: ObservabilityContext): Promise<CertificateDates | null> {
  const { settingsBinding } = await readRegistration(context.hub, HUB_NAMESPACE);
  if (!settingsBinding || !isOurs(settingsBinding) || (await activeOperator(context))) return null;
  return renewHubCertificate(context);
}
