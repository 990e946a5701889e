import { isRecord } from './objects.ts';
import { Problem, type Advice } from './problem.ts';

const MAX_MESSAGE_LENGTH = 600;

/** A failed request. `status` is the HTTP status, or 0 if no answer came. */
export class KubeError extends Problem {
  override readonly name = 'KubeError';

  constructor(
    readonly status: number,
    reason: string,
    message: string,
    advice?: Advice,
    /** What the server said was missing or refused. */
    readonly details: { kind?: string; name?: string } = {},
  ) {
    super(reason, message, advice);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Resolves to undefined where the request fails with one of `statuses`. */
export async function ignoring<T>(statuses: number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

type Explanation = [reason: string, nextAction?: string];

const BY_STATUS: Record<number, Explanation> = {
  400: ['Invalid object'],
  401: ['Credentials rejected', 'Replace the credentials; they are wrong or have expired.'],
  403: ['Permission denied', 'Grant the permission that the message names.'],
  404: ['Not found'],
  409: ['Write conflict'],
  410: ['History expired'],
  413: ['Object too large'],
  422: ['Invalid object'],
  429: ['API server overloaded'],
};

const BY_NETWORK_CODE: [RegExp, Explanation][] = [
  [/CERT_HAS_EXPIRED/, ['TLS certificate expired', "Renew the API server's certificate."]],
  [/ALTNAME_INVALID/, ['TLS name mismatch', 'Use an address that the certificate names, or set tls-server-name.']],
  [/CERT|UNABLE_TO_VERIFY/, ['TLS certificate not trusted', "Supply the CA that signed the API server's certificate."]],
  [/SSL|EPROTO/, ['TLS handshake failed', 'Check the address, the client certificate and its key.']],
  [/ENOTFOUND|EAI_AGAIN/, ['Host name not found', "Check the API server's address and DNS."]],
  [/TIMEOUT|TIMEDOUT|Timeout/, ['API server not answering', 'Check the API server and the network path to it.']],
  [/EXCEEDED_MAX_SIZE/, ['Response too large']],
  [/./, ['API server unreachable', 'Check that the API server is up and that its address is right.']],
];

export function networkError(action: string, host: string, error: unknown): KubeError {
  const { code, name } = error as { code?: unknown; name?: string };
  const label = typeof code === 'string' ? code : (name ?? 'Error');
  const [reason, nextAction] = BY_NETWORK_CODE.find(([pattern]) => pattern.test(label))?.[1] ?? [label];
  return new KubeError(0, reason, `${action}: no answer from ${host} (${label})`, { nextAction });
}

/** Validation errors echo the refused value, and a server can echo the token; neither may reach status or logs. */
function scrub(message: string, status: number, token: string | undefined): string {
  const short = (token ? message.replaceAll(token, '[hidden]') : message).slice(0, MAX_MESSAGE_LENGTH);
  if (status === 403 || status === 404 || status === 409) return short;
  return short
    .replace(
      /(Invalid value: )(?:"(?:[^"\\]|\\.)*(?:"|$)|(?:map\[|[[{]|[\w.]+\{).*?(?:[\]}](?=: [a-z])|$))/gs,
      '$1[hidden]',
    )
    .replace(/(, got ).*/s, '$1[hidden]');
}

export function statusError(action: string, status: number, body: unknown, token?: string): KubeError {
  const [reason, nextAction] = BY_STATUS[status] ?? ['API server error', "Check the API server's health."];
  const { message, details } = isRecord(body) ? body : {};
  const said = typeof message === 'string' ? scrub(message, status, token) : `HTTP ${status}`;
  return new KubeError(status, reason, `${action}: ${said}`, { nextAction }, isRecord(details) ? details : {});
}
