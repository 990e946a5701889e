import {
  CatalogSource,
  MultiClusterHub,
  OperatorGroup,
  PackageManifest,
  Subscription,
} from '../../activities/hub-install/kinds.ts';
import { MARKETPLACE_NAMESPACE, PACKAGE, RELEASE_CATALOG } from '../../activities/hub-install/names.ts';
import type { KubeClient } from '../../kube/client.ts';
import { mergeConditions, type Condition } from '../../kube/conditions.ts';
import { installCrd, minimalCrd } from '../../kube/crd.ts';
import { edit } from '../../kube/edit.ts';
import { ignoring } from '../../kube/errors.ts';
import { Namespace } from '../../kube/kinds.ts';
import { isSubset, timestamp, type KubeObject } from '../../kube/objects.ts';
import { control } from './controller.ts';

const RECHECK_MS = 300;

export const OLM_CRDS = [Subscription, OperatorGroup, CatalogSource].map((kind) => minimalCrd(kind));
/** The real API is served by OLM's package server, and has get and list alone. */
export const PACKAGE_MANIFEST_CRD = minimalCrd(PackageManifest);
export const HUB_CRD = minimalCrd(MultiClusterHub);

/** The newest version in each channel. The last is the default channel. */
export type Channels = Record<string, string>;

export const csvOf = (version: string): string => `${PACKAGE}.v${version}`;

/** Puts on a cluster what its package server would say of a catalog. */
export async function publishPackage(
  cluster: KubeClient,
  channels: Channels,
  { catalog = RELEASE_CATALOG, namespace = MARKETPLACE_NAMESPACE } = {},
): Promise<void> {
  const manifest = PackageManifest.named(PACKAGE, namespace);
  for (const object of [Namespace.named(namespace), manifest]) await ignoring([409], cluster.create(object));
  const status = {
    catalogSource: catalog,
    defaultChannel: Object.keys(channels).at(-1),
    channels: Object.entries(channels).map(([name, version]) => ({ name, currentCSV: csvOf(version) })),
  };
  await cluster.patch(manifest, { status }, { subresource: 'status' });
}

/** Read on each pass. */
export interface OlmOptions {
  channels: Channels;
  /** The CRD that comes with the operator. */
  hubCrd?: KubeObject;
  /** Keeps installs and upgrades pending. */
  isHeld?: boolean;
}

type Status = NonNullable<Subscription['status']>;

async function nextStatus(
  cluster: KubeClient,
  { channels, hubCrd = HUB_CRD, isHeld }: OlmOptions,
  { metadata, spec: { channel = '', source = '' } = {}, status }: Subscription,
): Promise<[Status, failure?: string]> {
  const hasCatalog =
    source === RELEASE_CATALOG || (await cluster.get(CatalogSource.named(source, MARKETPLACE_NAMESPACE)));
  const version = hasCatalog ? channels[channel] : undefined;
  // As in OLM, a failed resolution leaves the state as it was.
  if (!version) return [{}, `the stand-in finds no operator in channel ${channel} of catalog ${source}`];
  const currentCSV = csvOf(version);
  if (status?.installedCSV === currentCSV) return [{ state: 'AtLatestKnown', currentCSV }];

  const groups = await cluster.list(OperatorGroup, { namespace: metadata.namespace });
  if (isHeld || groups.length !== 1 || status?.currentCSV !== currentCSV)
    return [{ state: 'UpgradePending', currentCSV }];
  await installCrd(cluster, hubCrd);
  return [{ state: 'AtLatestKnown', installedCSV: currentCSV }];
}

/** A stand-in for OLM: takes each Subscription to the head of its channel, and installs the operator's CRD. */
export async function standInForOlm(cluster: KubeClient, options: OlmOptions, signal: AbortSignal): Promise<void> {
  await Promise.all(OLM_CRDS.map((crd) => installCrd(cluster, crd)));
  await ignoring([409], cluster.create(Namespace.named(MARKETPLACE_NAMESPACE)));
  control(cluster, Subscription, { signal }, async (subscription, isGone) => {
    if (isGone) return undefined;
    const [fields, failure] = await nextStatus(cluster, options, subscription);
    const resolution: Condition = { type: 'ResolutionFailed', status: failure ? 'True' : 'False', message: failure };
    await edit(
      cluster,
      subscription,
      ({ status }) => {
        const conditions = mergeConditions(status?.conditions, [resolution]);
        return conditions || !isSubset(fields, status)
          ? { status: { ...fields, conditions, lastUpdated: timestamp() } }
          : undefined;
      },
      { subresource: 'status' },
    );
    return RECHECK_MS;
  });
}
