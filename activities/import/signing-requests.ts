import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { CertificateSigningRequest } from '../../kube/kinds.ts';
import { fromBase64, type KubeObject } from '../../kube/objects.ts';
import { CLUSTER_NAME_LABEL } from '../shared/ocm.ts';
import { bootstrapAccountOf } from './names.ts';

const SIGNER = 'kubernetes.io/kube-apiserver-client';
const ALLOWED_USAGES = ['client auth', 'digital signature', 'key encipherment'];
const IDENTITY_PREFIX = 'system:open-cluster-management';
/** Exactly one block, so that we and the signer cannot read different requests from the same text. */
const ONE_PEM_REQUEST =
  /^\s*-----BEGIN CERTIFICATE REQUEST-----\r?\n([A-Za-z0-9+/=\r\n]+)-----END CERTIFICATE REQUEST-----\s*$/;
const MAX_REPORTED = 20;

const hasCondition = ({ status }: CertificateSigningRequest, ...types: string[]): boolean =>
  status?.conditions?.some(({ type }) => types.includes(type)) ?? false;

export const isPending = (request: CertificateSigningRequest): boolean =>
  !hasCondition(request, 'Approved', 'Denied', 'Failed');

function listRequests(hub: KubeClient, cluster: string): Promise<CertificateSigningRequest[]> {
  return hub.list(CertificateSigningRequest, { labelSelector: `${CLUSTER_NAME_LABEL}=${cluster}` });
}

const bootstrapUserOf = (cluster: string): string =>
  `system:serviceaccount:${cluster}:${bootstrapAccountOf(cluster).metadata.name}`;

export interface SigningRequestCounts {
  pending: number;
  fromBootstrapAccount: number;
  /** When the first of those that are approved was made. */
  firstApprovedAt?: number;
}

/** Settled requests that are older than the cluster belong to an earlier one of its name. */
export async function countSigningRequests(
  hub: KubeClient,
  { metadata: { name, creationTimestamp = '' } }: KubeObject,
): Promise<SigningRequestCounts> {
  const requests = await listRequests(hub, name);
  const own = requests.filter(
    (request) =>
      request.spec.username === bootstrapUserOf(name) &&
      (isPending(request) || (request.metadata.creationTimestamp ?? '') >= creationTimestamp),
  );
  const approvedAt = own
    .filter((request) => hasCondition(request, 'Approved'))
    .map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? ''));
  return {
    pending: requests.filter(isPending).length,
    fromBootstrapAccount: own.length,
    firstApprovedAt: approvedAt.length > 0 ? Math.min(...approvedAt) : undefined,
  };
}

async function subjectOf(encodedRequest: string): Promise<{ organisations: string[]; commonNames: string[] } | string> {
  const { Pkcs10CertificateRequest } = await import('../../kube/x509.ts');
  try {
    const body = ONE_PEM_REQUEST.exec(fromBase64(encodedRequest))?.[1] ?? '';
    const request = new Pkcs10CertificateRequest(new Uint8Array(Buffer.from(body, 'base64')));
    if (!(await request.verify())) return 'its signature is not valid';
    return { organisations: request.subjectName.getField('O'), commonNames: request.subjectName.getField('CN') };
  } catch {
    return 'it is not one PEM certificate request';
  }
}

/** Why a request must stay pending. A bootstrap token may obtain its own cluster's identity and no other. */
export async function refusalOf(
  { spec }: CertificateSigningRequest,
  cluster: string,
  account: KubeObject | undefined,
): Promise<string | undefined> {
  const requester = bootstrapUserOf(cluster);
  if (spec.signerName !== SIGNER) return `its signer is not ${SIGNER}`;
  if (spec.username !== requester) return `it was not requested by ${requester}`;
  if (spec.uid && spec.uid !== account?.metadata.uid) return 'it was requested by an earlier account of that name';
  const usages = spec.usages ?? [];
  if (!usages.includes('client auth') || usages.some((usage) => !ALLOWED_USAGES.includes(usage))) {
    return 'its usages are not those of a client certificate';
  }

  const subject = await subjectOf(spec.request);
  if (typeof subject === 'string') return subject;
  const group = `${IDENTITY_PREFIX}:${cluster}`;
  const groups = subject.organisations.filter((name) => name !== `${IDENTITY_PREFIX}:managed-clusters`);
  if (groups.length !== 1 || groups[0] !== group) return `its organisation is not exactly ${group}`;
  const [commonName = '', ...more] = subject.commonNames;
  const isAgentName = commonName.startsWith(`${group}:`) && /^[^:]+$/.test(commonName.slice(group.length + 1));
  return isAgentName && more.length === 0 ? undefined : `its common name is not ${group}:<agent>`;
}

export interface Review {
  approved: number;
  /** Each request left pending, with the reason. None is ever denied. */
  refusals: string[];
}

export async function reviewSigningRequests(hub: KubeClient, cluster: string): Promise<Review> {
  const [requests, account] = await Promise.all([listRequests(hub, cluster), hub.get(bootstrapAccountOf(cluster))]);
  const review: Review = { approved: 0, refusals: [] };
  for (const request of requests.filter(isPending)) {
    const refusal = await refusalOf(request, cluster, account);
    if (refusal) {
      if (review.refusals.length < MAX_REPORTED) review.refusals.push(`${request.metadata.name}: ${refusal}`);
      continue;
    }
    const approval = {
      type: 'Approved',
      status: 'True',
      reason: 'AutoApprovedByCSRController',
      message: 'Approved by Fleetwright',
    };
    const conditions = [...(request.status?.conditions ?? []), approval];
    try {
      await hub.replace({ ...request, status: { ...request.status, conditions } }, { subresource: 'approval' });
      review.approved++;
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
  return review;
}
