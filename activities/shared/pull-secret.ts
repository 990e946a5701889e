import type { KubeClient } from '../../kube/client.ts';
import { Secret } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';

const DOCKER_CONFIG_KEY = '.dockerconfigjson';

/** The base64 registry credentials in a Secret that must exist. */
export async function readPullSecret(hub: KubeClient, name: string, namespace: string): Promise<string> {
  const reference = Secret.named(name, namespace);
  const secret = await hub.get(reference);
  const credentials = secret?.data?.[DOCKER_CONFIG_KEY];
  if (credentials) return credentials;
  const fault = secret ? `has no key ${DOCKER_CONFIG_KEY}` : 'does not exist';
  throw new Problem('Pull secret missing', `${describeObject(reference)} ${fault}`, {
    blockedBy: describeObject(reference),
    nextAction: 'Create it with kubectl create secret docker-registry.',
  });
}

/** A copy holds the credentials and nothing else of its source. */
export function renderPullSecret(name: string, namespace: string, credentials: string): Secret {
  return {
    ...Secret.named(name, namespace),
    type: 'kubernetes.io/dockerconfigjson',
    data: { [DOCKER_CONFIG_KEY]: credentials },
  };
}
