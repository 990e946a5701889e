import { apply } from '../../kube/apply.ts';
import { secretText, type Secret } from '../../kube/kinds.ts';
import { FIELD_MANAGER, fromBase64, MANAGED_BY_LABEL, ownedBy, type KubeObject } from '../../kube/objects.ts';
import { accountSubject, grant, READ_VERBS, renewalTime, requestToken, rule } from '../../kube/rbac.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import type { ImportContext } from './context.ts';
import { bootstrapTokenOf, tokenLifeOf, type TokenLife } from './import-secret.ts';
import { bootstrapAccountOf, bootstrapBindingOf, bootstrapRoleOf, FAMILY, findNamed, importSecretOf } from './names.ts';

export const FAMILY_LABEL = 'fleetwright.io/family';

const BOOTSTRAP_RULES = [
  rule('certificates.k8s.io', ['certificatesigningrequests'], ['create', ...READ_VERBS]),
  rule('cluster.open-cluster-management.io', ['managedclusters'], ['get', 'create']),
];

export interface BootstrapToken {
  token: string;
  life?: TokenLife;
}

/** Marks a hub object as Fleetwright's, and as one to be collected with its cluster. */
export function belongingTo<T extends KubeObject>(
  cluster: ManagedCluster,
  object: T,
  labels?: Record<string, string>,
): T {
  const metadata = {
    ...object.metadata,
    labels: { [MANAGED_BY_LABEL]: FIELD_MANAGER, [FAMILY_LABEL]: FAMILY, ...labels },
    ownerReferences: ownedBy(cluster),
  };
  return { ...object, metadata };
}

/** A token dies with its account, even if another of the same name takes its place. */
function isIssuedTo(account: KubeObject, token: string): boolean {
  return fromBase64(token.split('.')[1] ?? '').includes(JSON.stringify(account.metadata.uid));
}

function reusableToken(
  account: KubeObject,
  secrets: Secret[],
  importSecret: Secret | undefined,
): BootstrapToken | undefined {
  const legacy = secrets
    .filter(
      ({ type, metadata }) =>
        type === 'kubernetes.io/service-account-token' &&
        !metadata.labels?.['kubernetes.io/legacy-token-invalid-since'],
    )
    .map((secret) => secretText(secret, 'token'))
    .find((token) => token && isIssuedTo(account, token));
  if (legacy) return { token: legacy };

  const life = tokenLifeOf(importSecret);
  const token = importSecret && life && Date.now() < renewalTime(life) ? bootstrapTokenOf(importSecret) : undefined;
  return token && isIssuedTo(account, token) ? { token, life } : undefined;
}

/** The account with which an agent asks to join, and a token for it that is not yet due for renewal. */
export async function ensureBootstrapAccess(
  { hub, config }: ImportContext,
  cluster: ManagedCluster,
  { secrets, works }: { secrets: Secret[]; works: KubeObject[] },
): Promise<BootstrapToken> {
  const { name } = cluster.metadata;
  const importSecret = findNamed(secrets, importSecretOf(name));
  const role = { ...bootstrapRoleOf(name), rules: BOOTSTRAP_RULES };
  const subject = accountSubject(bootstrapAccountOf(name).metadata.name, name);
  const binding = { ...bootstrapBindingOf(name), ...grant(role.metadata.name, subject) };
  const isFirst = !importSecret && works.length === 0;
  const [liveAccount, liveRole, liveBinding] = isFirst
    ? []
    : await Promise.all([bootstrapAccountOf(name), role, binding].map((object) => hub.get(object)));
  const put = async (object: KubeObject, live: KubeObject | null = null): Promise<KubeObject> =>
    (await apply(hub, belongingTo(cluster, object), { live })).object;
  const [account] = await Promise.all([
    put(bootstrapAccountOf(name), liveAccount),
    put(role, liveRole).then(() => put(binding, liveBinding)),
  ]);

  const reusable = reusableToken(account, secrets, importSecret);
  if (reusable) return reusable;
  const { token, ...life } = await requestToken(hub, account, Math.round(config.tokenLifetime / 1000));
  return { token, life };
}
