import type { KubeClient } from '../../kube/client.ts';
import { Secret, secretText } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';

export const SUPPLY_IT = 'Fleetwright does not supply this. Create it, or let the observability operator create it.';

/** The problem of an input that is absent, or lacks `part`. */
export function missing(reason: string, reference: KubeObject, part?: string): Problem {
  const blockedBy = describeObject(reference);
  return new Problem(reason, `${blockedBy} ${part ? `has no ${part}` : 'does not exist'}`, {
    blockedBy,
    nextAction: SUPPLY_IT,
  });
}

export function requiredText(reason: string, reference: Secret, secret: Secret | undefined, key: string): string {
  const text = secretText(secret, key);
  if (text) return text;
  throw missing(reason, reference, secret && `key ${key}`);
}

export async function readCertificate(
  hub: KubeClient,
  reason: string,
  name: string,
  namespace: string,
): Promise<string> {
  const reference = Secret.named(name, namespace);
  return requiredText(reason, reference, await hub.get(reference), 'tls.crt');
}
