import { userInfo } from 'node:os';
import { dependenciesOn } from '../../activities/shared/dependencies.ts';
import { durationSchema } from '../../activities/shared/durations.ts';
import { INVALID_REQUEST } from '../../activities/shared/requests.ts';
import { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { findCluster } from '../../kube/local-kubeconfig.ts';
import { validate } from '../../kube/validation.ts';
import { Fleet } from '../operations/fleet.ts';
import { readBinding } from '../temporal/binding.ts';
import { connectTemporal, temporalFromEnvironment } from '../temporal/connection.ts';
import type { HubOptions } from './definitions/options.ts';

export async function connectHub({ kubeconfig, context }: HubOptions): Promise<KubeClient> {
  return KubeClient.connect(await findCluster({ kubeconfig, context }));
}

/** Fails if the kubeconfig and Temporal are about different hubs, so a stale context cannot detach the wrong cluster. */
export async function connectFleet(hub: KubeClient): Promise<Fleet> {
  const temporal = await connectTemporal(temporalFromEnvironment());
  const { namespace } = await readBinding(temporal, hub);
  return new Fleet(temporal, dependenciesOn(hub, { namespace, clusterSelector: {} }));
}

/** The user's name as the hub knows it. Hubs before Kubernetes 1.28 cannot say. */
export async function whoAmI(hub: KubeClient): Promise<string> {
  const review = hub.request<{ status: { userInfo: { username: string } } }>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    action: 'ask the hub who you are',
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
  });
  return (await ignoring([403, 404], review))?.status.userInfo.username ?? `${userInfo().username} (unauthenticated)`;
}

export function durationFlag(flag: string, text: string): number {
  return validate(durationSchema, text, { reason: INVALID_REQUEST, source: flag });
}
