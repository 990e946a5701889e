import type { KubeClient } from '../../kube/client.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { describeObject, type StringMap } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { MultiClusterHub } from './kinds.ts';

export const AGENT_IMAGE = 'endpoint_monitoring_operator';
export const IMAGE_MANIFEST_SELECTOR = 'ocm-configmap-type=image-manifest';

const IMAGE_KEYS = [
  AGENT_IMAGE,
  'prometheus',
  'prometheus_config_reloader',
  'prometheus_operator',
  'kube_state_metrics',
  'node_exporter',
  'kube_rbac_proxy',
  'metrics_collector',
] as const;

export type Images = Record<(typeof IMAGE_KEYS)[number], string>;

const DEFAULT_REPOSITORY = 'quay.io/stolostron';
const DEFAULT_TAG = '2.5.0-SNAPSHOT-2022-02-03-20-02-33';
const DEFAULT_AGENT_TAG = '2.4.0-SNAPSHOT-2021-09-23-07-02-14';

/** `annotations` are the MultiClusterObservability's, and `release` is the hub's image manifest. */
export function resolveImages(annotations: StringMap, release: StringMap): Images {
  const tag = annotations['mco-imageTagSuffix'];
  const repository = annotations['mco-imageRepository'] || DEFAULT_REPOSITORY;
  const imageOf = (key: string): string => {
    const name = key.replaceAll('_', '-');
    return (
      annotations[`mco-${key}-image`] ||
      (tag && `${repository}/${name}:${tag}`) ||
      release[key] ||
      `${DEFAULT_REPOSITORY}/${name}:${key === AGENT_IMAGE ? DEFAULT_AGENT_TAG : DEFAULT_TAG}`
    );
  };
  return Object.fromEntries(IMAGE_KEYS.map((key) => [key, imageOf(key)])) as Images;
}

/** The add-on's entries in the image manifest of the hub's release. While the hub upgrades, `previous` stays. */
export async function readReleaseImages(hub: KubeClient, namespace: string, previous?: StringMap): Promise<StringMap> {
  if (!(await hub.discovery.find(MultiClusterHub, { refresh: true }))) return {};
  const [installation] = await hub.list(MultiClusterHub, { namespace });
  const unknown = (message: string): Problem =>
    new Problem('Image manifest missing', message, {
      blockedBy: installation && describeObject(installation),
      nextAction: 'Wait for the MultiClusterHub to be installed, or correct observability.operatorNamespace.',
    });
  if (!installation) throw unknown(`there is no MultiClusterHub in ${namespace}`);

  const { currentVersion, desiredVersion } = installation.status ?? {};
  if (!currentVersion || currentVersion !== desiredVersion) {
    if (previous) return previous;
    throw unknown(`${describeObject(installation)} has not reached its desired version`);
  }
  const labelSelector = `${IMAGE_MANIFEST_SELECTOR},ocm-release-version=${currentVersion}`;
  const manifests = await hub.list(ConfigMap, { namespace, labelSelector });
  if (manifests.length !== 1)
    throw unknown(`${namespace} has ${manifests.length} ConfigMaps labelled ${labelSelector}, where one is expected`);
  return Object.fromEntries(
    Object.entries(manifests[0]?.data ?? {}).filter(([key]) => IMAGE_KEYS.some((wanted) => wanted === key)),
  );
}
