import type { KubeClient } from './client.ts';
import { ServiceAccount } from './kinds.ts';
import { describeObject, type KubeObject } from './objects.ts';

const RBAC_GROUP = 'rbac.authorization.k8s.io';

export const READ_VERBS = ['get', 'list', 'watch'];
export const ALL_VERBS = [...READ_VERBS, 'create', 'update', 'patch', 'delete'];

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export interface Subject {
  kind: string;
  name: string;
  namespace?: string;
  apiGroup?: string;
}

export function rule(group: string, resources: string[], verbs: string[], resourceNames?: string[]): PolicyRule {
  return { apiGroups: [group], resources, verbs, ...(resourceNames && { resourceNames }) };
}

export const accountSubject = (name: string, namespace: string): Subject => ({
  kind: 'ServiceAccount',
  name,
  namespace,
});
export const groupSubject = (name: string): Subject => ({ kind: 'Group', name, apiGroup: RBAC_GROUP });

/** The fields of a binding that grants a ClusterRole. */
export function grant(clusterRole: string, ...subjects: Subject[]): { roleRef: object; subjects: Subject[] } {
  return { roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: clusterRole }, subjects };
}

export interface IssuedToken {
  token: string;
  issuedAt: number;
  expiresAt: number;
}

/** The server may grant less than `lifetimeSec`; the result says how much. */
export async function requestToken(client: KubeClient, account: KubeObject, lifetimeSec: number): Promise<IssuedToken> {
  const issuedAt = Date.now();
  const { status } = await client.request<{ status: { token: string; expirationTimestamp: string } }>({
    method: 'POST',
    path: await client.pathOf(ServiceAccount.named(account.metadata.name, account.metadata.namespace), 'token'),
    action: `request a token for ${describeObject(account)}`,
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { expirationSeconds: lifetimeSec } },
  });
  return { token: status.token, issuedAt, expiresAt: Date.parse(status.expirationTimestamp) };
}

/** Tokens and certificates are replaced when a fifth of their life is left. */
export function renewalTime({ issuedAt, expiresAt }: Omit<IssuedToken, 'token'>): number {
  return Math.floor(expiresAt - (expiresAt - issuedAt) / 5);
}
