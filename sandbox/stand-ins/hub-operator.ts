import { MultiClusterHub } from '../../activities/hub-install/kinds.ts';
import { SUBSCRIPTION } from '../../activities/hub-install/names.ts';
import type { KubeClient } from '../../kube/client.ts';
import { edit } from '../../kube/edit.ts';
import { Secret } from '../../kube/kinds.ts';
import { isSubset } from '../../kube/objects.ts';
import { control } from './controller.ts';
import { csvOf } from './olm.ts';

const RECHECK_MS = 300;

/** Read on each pass. */
export interface HubOperatorOptions {
  /** Makes the hub fail with this message. */
  failure?: string;
  /** Keeps installs and upgrades from finishing. */
  isHeld?: boolean;
}

function statusIn(phase: string, [type, reason]: [string, string], message: string, currentVersion?: string): object {
  return {
    phase,
    currentVersion,
    conditions: [{ type, status: 'True', reason, message }],
    components: {
      'multicluster-engine': { type: 'Available', status: phase === 'Running' ? 'True' : 'False', reason, message },
    },
  };
}

async function nextStatus(
  cluster: KubeClient,
  { failure, isHeld }: HubOperatorOptions,
  { metadata, spec, status }: MultiClusterHub,
): Promise<object | undefined> {
  const version = (await cluster.get(SUBSCRIPTION))?.status?.installedCSV?.replace(csvOf(''), '');
  if (!version) return undefined;
  if (failure) return statusIn('Error', ['ComponentFailure: stand-in', 'FailedApplyingComponent'], failure);

  const secret = spec?.imagePullSecret;
  const lacksSecret = secret !== undefined && !(await cluster.get(Secret.named(secret, metadata.namespace)));
  const busyPhase = status?.currentVersion ? 'Updating' : 'Installing';
  const isDone = status?.currentVersion === version || (status?.phase === busyPhase && !isHeld && !lacksSecret);
  if (isDone) return statusIn('Running', ['Complete', 'ComponentsAvailable'], 'The stand-in hub is ready', version);
  const message = lacksSecret ? 'The stand-in lacks its pull secret' : 'The stand-in is starting its components';
  return statusIn(busyPhase, ['Progressing', 'MCHReconciling'], message);
}

/** A stand-in for the MultiClusterHub operator, at whichever version OLM's stand-in has installed. */
export function standInForHubOperator(cluster: KubeClient, options: HubOperatorOptions, signal: AbortSignal): void {
  control(cluster, MultiClusterHub, { signal }, async (hub, isGone) => {
    if (isGone) return undefined;
    const status = await nextStatus(cluster, options, hub);
    await edit(cluster, hub, (live) => (isSubset(status, live.status) ? undefined : { status }), {
      subresource: 'status',
    });
    return RECHECK_MS;
  });
}
