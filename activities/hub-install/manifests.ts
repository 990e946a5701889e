import { ClusterRole, ClusterRoleBinding, groupOf, Namespace } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { accountSubject, grant, READ_VERBS, rule } from '../../kube/rbac.ts';
import { renderPullSecret } from '../shared/pull-secret.ts';
import type { HubInstallConfig } from './config.ts';
import { CatalogSource, MultiClusterHub, OLM_GROUP, OperatorGroup, Subscription } from './kinds.ts';
import {
  ENGINE_CATALOG,
  HUB_NAMESPACE,
  MARKETPLACE_NAMESPACE,
  PACKAGE,
  SNAPSHOT_CATALOG,
  SUBSCRIPTION,
} from './names.ts';
import type { Pin } from './pin.ts';

const AGENT_ROLE = 'open-cluster-management:hub-cluster-controller';
/** The work agent's account in both Singleton and Default mode. */
const AGENT_ACCOUNT = 'klusterlet-work-sa';
const AGENT_VERBS = [...READ_VERBS, 'create', 'update', 'patch'];

/** Everything that one cluster's manifests depend on. */
export interface Blueprint {
  agentNamespace: string;
  pin: Pin;
  snapshot?: HubInstallConfig['snapshot'];
  pullSecret?: { name: string; credentials: string };
  customHub?: MultiClusterHub;
}

/** A hub that is pinned to another catalog stays there, whatever the config says of snapshots. */
const snapshotOf = ({ pin, snapshot }: Blueprint): Blueprint['snapshot'] =>
  pin.source === SNAPSHOT_CATALOG ? snapshot : undefined;

const pullSecretsIn = (namespace: string, { pullSecret }: Blueprint): KubeObject[] =>
  pullSecret ? [renderPullSecret(pullSecret.name, namespace, pullSecret.credentials)] : [];

/** A stock agent may not touch OLM's kinds, but may grant itself roles. */
function agentAccess(agentNamespace: string): KubeObject[] {
  // The label reaches an agent whose Klusterlet has another name, and with it another account.
  const labels = { 'open-cluster-management.io/aggregate-to-work': 'true' };
  return [
    {
      ...ClusterRole.named(AGENT_ROLE, undefined, { labels }),
      rules: [
        rule(OLM_GROUP, [OperatorGroup.plural, Subscription.plural, CatalogSource.plural], AGENT_VERBS),
        rule(groupOf(MultiClusterHub), [MultiClusterHub.plural], AGENT_VERBS),
      ],
    },
    {
      ...ClusterRoleBinding.named(`open-cluster-management-agent:${AGENT_ACCOUNT}`),
      ...grant(AGENT_ROLE, accountSubject(AGENT_ACCOUNT, agentNamespace)),
    },
  ];
}

function snapshotCatalogs(blueprint: Blueprint): KubeObject[] {
  const snapshot = snapshotOf(blueprint);
  if (!snapshot) return [];
  const catalog = (name: string, image: string, displayName: string): KubeObject => ({
    ...CatalogSource.named(name, MARKETPLACE_NAMESPACE),
    spec: {
      displayName,
      image: `${snapshot.registry}/${image}:${snapshot.tag}`,
      publisher: 'Red Hat',
      sourceType: 'grpc',
      updateStrategy: { registryPoll: { interval: '10m' } },
      ...(blueprint.pullSecret && { secrets: [blueprint.pullSecret.name] }),
    },
  });
  return [
    catalog(SNAPSHOT_CATALOG, 'acm-custom-registry', 'Advanced Cluster Management'),
    catalog(ENGINE_CATALOG, 'cmb-custom-registry', 'MultiCluster Engine'),
  ];
}

const AUTOMATIC = { installPlanApproval: 'Automatic', sourceNamespace: MARKETPLACE_NAMESPACE };

export function operatorManifests(blueprint: Blueprint): KubeObject[] {
  return [
    ...agentAccess(blueprint.agentNamespace),
    Namespace.named(HUB_NAMESPACE),
    {
      ...OperatorGroup.named('open-cluster-management-group', HUB_NAMESPACE),
      spec: { targetNamespaces: [HUB_NAMESPACE] },
    },
    { ...SUBSCRIPTION, spec: { name: PACKAGE, ...AUTOMATIC, ...blueprint.pin } },
    ...snapshotCatalogs(blueprint),
    ...pullSecretsIn(MARKETPLACE_NAMESPACE, blueprint),
  ];
}

function defaultHub(snapshot: Blueprint['snapshot']): MultiClusterHub {
  const engine = {
    name: 'multicluster-engine',
    channel: snapshot?.engineChannel,
    source: ENGINE_CATALOG,
    ...AUTOMATIC,
  };
  const annotations = { 'installer.open-cluster-management.io/mce-subscription-spec': JSON.stringify(engine) };
  return MultiClusterHub.named('multiclusterhub', HUB_NAMESPACE, snapshot && { annotations });
}

export function hubManifests(blueprint: Blueprint): KubeObject[] {
  const hub = blueprint.customHub ?? defaultHub(snapshotOf(blueprint));
  // A hub that managed itself would replace the agent through which it is managed from here.
  const spec = { imagePullSecret: blueprint.pullSecret?.name, ...hub.spec, disableHubSelfManagement: true };
  return [{ ...hub, spec }, ...pullSecretsIn(HUB_NAMESPACE, blueprint)];
}
