import {
  AddOnDeploymentConfig,
  ClusterManagementAddOn,
  MultiClusterObservability,
  ObservabilityAddon,
  Service,
} from '../../activities/observability/kinds.ts';
import {
  AGENT_FINALIZER,
  AGENT_RESOURCE_NAME,
  ALERTMANAGER_ACCESSOR,
  ALLOWLIST,
  CLIENT_CA,
  HUB_NAMESPACE,
  SERVER_CA,
  THANOS_SERVICE,
} from '../../activities/observability/names.ts';
import { renderPullSecret } from '../../activities/shared/pull-secret.ts';
import type { KubeClient } from '../../kube/client.ts';
import { setConditions } from '../../kube/conditions.ts';
import { minimalCrd } from '../../kube/crd.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ConfigMap, Namespace, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { isDeleting, toBase64, type KubeObject } from '../../kube/objects.ts';
import { newAuthority, type KeyPair } from '../pki.ts';
import { control } from './controller.ts';

export const OBSERVABILITY_CRDS = [
  MultiClusterObservability,
  ObservabilityAddon,
  ClusterManagementAddOn,
  AddOnDeploymentConfig,
].map((kind) => minimalCrd(kind));

export const SAMPLE_SETTINGS = {
  ...MultiClusterObservability.named('observability'),
  spec: {
    observabilityAddonSpec: { enableMetrics: true, interval: 60 },
    storageConfig: { metricObjectStorage: { name: 'metrics-bucket', key: 'bucket.yaml' } },
  },
};

export function keyPairSecret(name: string, { cert, key }: KeyPair, namespace = HUB_NAMESPACE): Secret {
  return { ...Secret.named(name, namespace), data: { 'tls.crt': toBase64(cert), 'tls.key': toBase64(key) } };
}

/** A stand-in for what the Go operator supplies beside the add-on. No Thanos stands behind the Service. */
export async function supplyObservabilityInputs(
  hub: KubeClient,
  settings: KubeObject | null = SAMPLE_SETTINGS,
): Promise<void> {
  const serverCa = await newAuthority('metrics-server-ca');
  await hub.create(Namespace.named(HUB_NAMESPACE));
  const inputs: KubeObject[] = [
    keyPairSecret(SERVER_CA, serverCa),
    keyPairSecret(CLIENT_CA, await newAuthority('metrics-client-ca')),
    renderPullSecret('multiclusterhub-operator-pull-secret', HUB_NAMESPACE, toBase64('{"auths":{}}')),
    ServiceAccount.named(ALERTMANAGER_ACCESSOR, HUB_NAMESPACE),
    { ...Service.named(THANOS_SERVICE, HUB_NAMESPACE), spec: { clusterIP: 'None' } },
    { ...ConfigMap.named('alertmanager-ca-bundle', HUB_NAMESPACE), data: { 'service-ca.crt': serverCa.cert } },
    {
      ...ConfigMap.named(ALLOWLIST, HUB_NAMESPACE),
      data: {
        'metrics_list.yaml': 'names: [up, node_load1, kube_pod_info]\n',
        'ocp311_metrics_list.yaml': 'names: [up, machine_cpu_cores]\n',
      },
    },
  ];
  await Promise.all(inputs.map((input) => hub.create(input)));
  if (settings) await hub.create(settings);
}

/** A stand-in for the add-on's agent. It holds the finalizer and reports while the cluster has its ObservabilityAddon. */
export function standInForObservabilityAgent(
  hub: KubeClient,
  name: string,
  cluster: KubeClient,
  signal: AbortSignal,
): void {
  let turn: Promise<unknown> = Promise.resolve();
  const report = async (): Promise<undefined> => {
    const onHub = await hub.get(ObservabilityAddon.named(AGENT_RESOURCE_NAME, name));
    if (!onHub) return;
    const local = await cluster.list(ObservabilityAddon);
    if (local.length === 0) await editMetadata(hub, onHub, { removeFinalizers: [AGENT_FINALIZER] });
    if (local.length === 0 || isDeleting(onHub)) return;
    await editMetadata(hub, onHub, { addFinalizers: [AGENT_FINALIZER] });
    await setConditions(hub, onHub, {
      type: 'Available',
      status: 'True',
      reason: 'Available',
      message: 'The stand-in agent sends no metrics',
    });
  };
  const sync = (): Promise<undefined> => {
    const next = turn.then(report, report);
    turn = next;
    return next;
  };
  control(cluster, ObservabilityAddon, { signal }, sync);
  control(hub, ObservabilityAddon, { namespace: name, signal }, sync);
}
