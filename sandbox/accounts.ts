import type { KubeClient } from '../kube/client.ts';
import { ClusterRoleBinding, ServiceAccount } from '../kube/kinds.ts';
import { accountSubject, grant, requestToken } from '../kube/rbac.ts';

const NAME = 'administrator';
const ONE_DAY_SEC = 86_400;

/** REST takes tokens, and the sandbox's own administrator has a certificate. */
export async function administratorToken(cluster: KubeClient): Promise<string> {
  const account = await cluster.create(ServiceAccount.named(NAME, 'default'));
  await cluster.create({
    ...ClusterRoleBinding.named(NAME),
    ...grant('cluster-admin', accountSubject(NAME, 'default')),
  });
  return (await requestToken(cluster, account, ONE_DAY_SEC)).token;
}
