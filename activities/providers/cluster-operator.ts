import { isDeepStrictEqual } from 'node:util';
import { mergeConditions, type Condition } from '../../kube/conditions.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { defineKind } from '../../kube/kinds.ts';
import { isSubset, type KubeObject } from '../../kube/objects.ts';
import type { ProvidersConfig } from './config.ts';
import type { ProviderContext } from './context.ts';
import { shorten } from './findings.ts';
import { readRequests } from './inspect.ts';
import { FAMILY, IMAGES_CONFIG_MAP } from './names.ts';
import { readPlatform, wantedProviders } from './platform.ts';

export const OPERATOR_NAME = 'cluster-api';
const OPERATOR_WORKLOAD = 'cluster-capi-operator';
const VERDICT_GROUP = 'provider-verdicts';
const MAX_MESSAGE_LENGTH = 4000;

interface RelatedObject {
  group: string;
  resource: string;
  namespace?: string;
  name: string;
}

export interface ClusterOperator extends KubeObject {
  status?: {
    conditions?: Condition[];
    versions?: { name: string; version: string }[];
    relatedObjects?: RelatedObject[];
  };
}

export const ClusterOperator = defineKind<ClusterOperator>(
  'config.openshift.io/v1',
  'ClusterOperator',
  'clusteroperators',
  'Cluster',
);

/** One provider's share in the ClusterOperator's conditions. */
export interface Verdict {
  state: 'available' | 'progressing' | 'degraded';
  message: string;
}

const STARTING: Verdict = { state: 'progressing', message: 'Starting' };

/** OpenShift's release payload sets the variable on every operator. */
export const releaseVersionOf = (config: ProvidersConfig): string =>
  config.releaseVersion ?? (process.env.RELEASE_VERSION || 'unknown');

export function relatedObjectsOf({ namespace }: ProvidersConfig): RelatedObject[] {
  return [
    { group: '', resource: 'namespaces', name: namespace },
    { group: 'config.openshift.io', resource: 'clusteroperators', name: OPERATOR_NAME },
    { group: '', resource: 'serviceaccounts', namespace, name: OPERATOR_WORKLOAD },
    { group: '', resource: 'configmaps', namespace, name: IMAGES_CONFIG_MAP },
    { group: 'apps', resource: 'deployments', namespace, name: OPERATOR_WORKLOAD },
  ];
}

/** The worst state among the providers, with the messages of all that are in it. */
async function overallVerdict(context: ProviderContext): Promise<Verdict> {
  const keys = wantedProviders(context.config, await readPlatform(context.hub, context.config));
  const release = releaseVersionOf(context.config);
  const shares = await Promise.all(
    keys.map(async (key): Promise<Verdict[]> => {
      const stored = await context.store.read<Verdict & { release?: string }>(`${VERDICT_GROUP}/${key}`);
      // To have been available under another release version says nothing about this one.
      const isOutdated = stored?.state === 'available' && stored.release !== release;
      const { state, message } = stored && !isOutdated ? stored : STARTING;
      const isDetached = state !== 'available' && (await readRequests(context, key)).isDetached;
      return isDetached ? [] : [{ state, message: `${FAMILY}:${key}: ${message}` }];
    }),
  );
  for (const state of ['degraded', 'progressing'] as const) {
    const messages = shares.flat().flatMap((share) => (share.state === state ? [share.message] : []));
    if (messages.length > 0) return { state, message: messages.join('\n') };
  }
  return {
    state: 'available',
    message: keys.length > 0 ? 'Every provider is ready' : 'This platform has no providers',
  };
}

function conditionsOf({ state, message }: Verdict): Condition[] {
  const reason = { available: 'AsExpected', progressing: 'RollingOut', degraded: 'SyncingFailed' }[state];
  return ['Available', 'Degraded', 'Progressing'].map((name) => ({
    type: `CapiInstallerController${name}`,
    status: name.toLowerCase() === state ? 'True' : 'False',
    reason,
    message,
  }));
}

/** Others' conditions, versions and related objects are kept. The version moves only once every provider is ready. */
function statusOf(
  { status = {} }: ClusterOperator,
  verdict: Verdict,
  config: ProvidersConfig,
): ClusterOperator['status'] {
  const { conditions, versions = [], relatedObjects = [] } = status;
  const version = { name: 'operator', version: releaseVersionOf(config) };
  const isVersionDue = verdict.state === 'available' && !versions.some((entry) => isSubset(version, entry));
  const unlisted = relatedObjectsOf(config).filter((ours) => !relatedObjects.some((entry) => isSubset(ours, entry)));
  return {
    ...status,
    conditions: mergeConditions(conditions, conditionsOf(verdict)) ?? conditions,
    relatedObjects: [...relatedObjects, ...unlisted],
    ...(isVersionDue && { versions: [version, ...versions.filter(({ name }) => name !== version.name)] }),
  };
}

/** Does nothing on a hub without the ClusterOperator API. */
export async function publishVerdict(
  context: ProviderContext,
  key: string,
  { state, message }: Verdict,
): Promise<void> {
  const { hub, store, config } = context;
  if (!(await hub.discovery.find(ClusterOperator))) return;
  await store.update(`${VERDICT_GROUP}/${key}`, () => ({
    state,
    message: shorten(message, MAX_MESSAGE_LENGTH),
    release: releaseVersionOf(config),
  }));
  await retryOnConflict(async () => {
    const reference = ClusterOperator.named(OPERATOR_NAME);
    const live = (await hub.get(reference)) ?? (await hub.create({ ...reference, spec: {} }));
    const status = statusOf(live, await overallVerdict(context), config);
    if (!isDeepStrictEqual(status, live.status)) await hub.patch(live, { status }, { subresource: 'status' });
  });
}
