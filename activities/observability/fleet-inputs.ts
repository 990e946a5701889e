import type { KubeClient } from '../../kube/client.ts';
import { Secret, ServiceAccount } from '../../kube/kinds.ts';
import type { KubeObject, StringMap } from '../../kube/objects.ts';
import { renewalTime, requestToken, type IssuedToken } from '../../kube/rbac.ts';
import { readPullSecret } from '../shared/pull-secret.ts';
import { readAllowlists, type Allowlists } from './allowlist.ts';
import type { ObservabilityContext } from './context.ts';
import type { Findings } from './findings.ts';
import { readHubInfo, type HubInfo } from './hub-info.ts';
import { readReleaseImages, resolveImages, type Images } from './images.ts';
import type { MultiClusterObservability } from './kinds.ts';
import { ALERTMANAGER_ACCESSOR, HUB_NAMESPACE, SERVER_CA } from './names.ts';
import { missing, readCertificate } from './required.ts';
import { agentSettingsOf, type AgentSettings } from './settings.ts';

interface AccessToken extends IssuedToken {
  accountUid?: string;
  /** As asked for; the server may have granted less. */
  lifetimeMs: number;
}

/** All that is the same for every cluster, checked and merged. It is stored, so its fields only ever grow. */
export interface FleetInputs {
  agent: AgentSettings;
  serverCa: string;
  allowlists: Allowlists;
  hubInfo: HubInfo;
  releaseImages: StringMap;
  images: Images;
  /** Base64. There are none if the hub has no pull secret. */
  pullSecret: { credentials?: string };
  alertmanagerAccess: AccessToken;
}

async function readOptionalPullSecret(hub: KubeClient, name: string): Promise<FleetInputs['pullSecret']> {
  if (!(await hub.get(Secret.named(name, HUB_NAMESPACE)))) return {};
  return { credentials: await readPullSecret(hub, name, HUB_NAMESPACE) };
}

async function readAccessor(hub: KubeClient): Promise<KubeObject> {
  const reference = ServiceAccount.named(ALERTMANAGER_ACCESSOR, HUB_NAMESPACE);
  const account = await hub.get(reference);
  if (!account) throw missing('Alertmanager account missing', reference);
  return account;
}

async function currentToken(
  { hub, config: { tokenLifetime: lifetimeMs } }: ObservabilityContext,
  account: KubeObject,
  previous: AccessToken | undefined,
): Promise<AccessToken> {
  const accountUid = account.metadata.uid;
  const isCurrent = previous?.accountUid === accountUid && previous?.lifetimeMs === lifetimeMs;
  if (isCurrent && Date.now() < renewalTime(previous)) return previous;
  return { ...(await requestToken(hub, account, Math.round(lifetimeMs / 1000))), accountUid, lifetimeMs };
}

/**
 * An input that is missing or malformed keeps its previous value, so that it holds up none of the others. Undefined
 * while there is one that has never been good.
 */
export async function readFleetInputs(
  context: ObservabilityContext,
  settings: MultiClusterObservability,
  previous: FleetInputs | undefined,
  findings: Findings,
): Promise<FleetInputs | undefined> {
  const { hub, config } = context;
  const part = async <Name extends keyof FleetInputs>(
    name: Name,
    read: () => FleetInputs[Name] | Promise<FleetInputs[Name]>,
  ): Promise<FleetInputs[Name] | undefined> => (await findings.attempt(read)) ?? previous?.[name];

  const agent = await part('agent', () => agentSettingsOf(settings));
  const serverCa = await part('serverCa', () => readCertificate(hub, 'Server CA missing', SERVER_CA, HUB_NAMESPACE));
  const allowlists = await part('allowlists', () => readAllowlists(hub));
  const hubInfo = await part('hubInfo', () => readHubInfo(hub, settings));
  const releaseImages = await part('releaseImages', () =>
    readReleaseImages(hub, config.operatorNamespace, previous?.releaseImages),
  );
  const pullSecret = agent && (await part('pullSecret', () => readOptionalPullSecret(hub, agent.pullSecretName)));
  const account = await findings.attempt(() => readAccessor(hub));
  if (!agent || !serverCa || !allowlists || !hubInfo || !releaseImages || !pullSecret) return undefined;

  // Last, so that no token is issued only to be thrown away.
  const alertmanagerAccess = account
    ? await part('alertmanagerAccess', () => currentToken(context, account, previous?.alertmanagerAccess))
    : previous?.alertmanagerAccess;
  const images = resolveImages(settings.metadata.annotations ?? {}, releaseImages);
  return (
    alertmanagerAccess && {
      agent,
      serverCa,
      allowlists,
      hubInfo,
      releaseImages,
      images,
      pullSecret,
      alertmanagerAccess,
    }
  );
}
