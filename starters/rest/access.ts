import type { FastifyRequest } from 'fastify';
import type { KubeClient } from '../../kube/client.ts';
import { groupOf } from '../../kube/kinds.ts';
import { Problem } from '../../kube/problem.ts';
import type { Permission } from '../../workers/family.ts';

export const UNAUTHENTICATED = 'Unauthenticated';
export const FORBIDDEN = 'Forbidden';

interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** An authenticated caller, whose rights are whatever the hub's RBAC says they are. */
export class Caller {
  constructor(
    private readonly hub: KubeClient,
    private readonly user: User,
  ) {}

  get name(): string {
    return this.user.username;
  }

  async may({ resource, ...attributes }: Permission): Promise<boolean> {
    const { username, uid, groups, extra } = this.user;
    const { status } = await this.hub.request<{ status?: { allowed?: boolean } }>({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      action: "check the caller's permission",
      body: {
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SubjectAccessReview',
        spec: {
          user: username,
          uid,
          groups,
          extra,
          resourceAttributes: { ...attributes, group: groupOf(resource), resource: resource.plural },
        },
      },
    });
    return status?.allowed === true;
  }

  async require(...permissions: Permission[]): Promise<void> {
    const answers = await Promise.all(permissions.map((permission) => this.may(permission)));
    const missing = permissions.filter((_, index) => !answers[index]);
    if (missing.length > 0) throw this.refusal(missing);
  }

  refusal(missing: Permission[]): Problem {
    const described = missing.map(({ verb, resource, subresource, name, namespace }) =>
      [verb, [resource.plural, subresource].filter(Boolean).join('/'), name, namespace && `in ${namespace}`]
        .filter(Boolean)
        .join(' '),
    );
    return new Problem(FORBIDDEN, `${this.name} may not ${[...new Set(described)].join(', or ')}`, {
      nextAction: 'Grant that permission on the hub.',
    });
  }
}

export async function authenticate(hub: KubeClient, authorization: string | undefined): Promise<Caller> {
  const token = /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
  const refusal = (fault: string): Problem =>
    new Problem(UNAUTHENTICATED, fault, {
      nextAction: 'Send a token that the hub accepts, as "Authorization: Bearer TOKEN".',
    });
  if (!token) throw refusal('the request has no bearer token');

  // With no audiences named, the hub accepts only tokens that are meant for the hub itself.
  const { status } = await hub.request<{ status?: { authenticated?: boolean; user?: User } }>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/tokenreviews',
    action: "check the caller's token",
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview', spec: { token } },
  });
  if (status?.authenticated !== true || !status.user) throw refusal('the hub does not accept the token');
  return new Caller(hub, status.user);
}

export const callerOf = (request: FastifyRequest): Caller => request.getDecorator<Caller>('caller');
