import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { apply } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Secret, secretText } from '../../kube/kinds.ts';
import { describeObject, toBase64, type StringMap } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { renewalTime } from '../../kube/rbac.ts';
import { CLIENT_CA, CLIENT_CERTIFICATE, HUB_NAMESPACE } from './names.ts';
import { owned, refuseUnlessOwned } from './ownership.ts';
import { requiredText } from './required.ts';

const LIFETIME_MS = 365 * 86_400_000;
const CLOCK_SKEW_MS = 5 * 60_000;
const RSA = { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };

interface KeyPair {
  certificate: X509Certificate;
  key: KeyObject;
}

export interface CertificateDates {
  expiresAt: number;
  renewsAt: number;
}

const expiryOf = ({ certificate }: KeyPair): number => Date.parse(certificate.validTo);

/** Undefined unless the Secret holds a certificate and the key that belongs to it. */
function keyPairIn(secret: Secret | undefined): KeyPair | undefined {
  try {
    const certificate = new X509Certificate(secretText(secret, 'tls.crt') ?? '');
    const key = createPrivateKey(secretText(secret, 'tls.key') ?? '');
    return certificate.checkPrivateKey(key) ? { certificate, key } : undefined;
  } catch {
    return undefined;
  }
}

async function readAuthority(hub: KubeClient): Promise<KeyPair> {
  const reference = Secret.named(CLIENT_CA, HUB_NAMESPACE);
  const secret = await hub.get(reference);
  for (const key of ['tls.crt', 'tls.key']) requiredText('Client CA missing', reference, secret, key);
  const unusable = (why: string): Problem =>
    new Problem('Client CA unusable', `${describeObject(reference)} ${why}`, {
      blockedBy: describeObject(reference),
      nextAction: 'Replace it with a current CA certificate and its RSA or ECDSA key.',
    });
  const authority = keyPairIn(secret);
  if (!authority) throw unusable('does not hold a PEM certificate and its key');
  if (!['rsa', 'ec'].includes(authority.key.asymmetricKeyType ?? '')) throw unusable('has an unsupported kind of key');
  if (expiryOf(authority) <= Date.now()) throw unusable(`expired at ${new Date(expiryOf(authority)).toISOString()}`);
  return authority;
}

async function issue(authority: KeyPair): Promise<StringMap> {
  const jwk = authority.key.export({ format: 'jwk' });
  const algorithm = jwk.kty === 'RSA' ? RSA : { name: 'ECDSA', namedCurve: jwk.crv ?? '', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(
    { ...RSA, modulusLength: 2048, publicExponent: new Uint8Array([1, 0, 1]) },
    true,
    ['sign', 'verify'],
  );
  const x509 = await import('../../kube/x509.ts'); // Loading it would add a fifth of a second to every command.
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ OU: ['acm'] }, { CN: ['managed-cluster-observability'] }],
    issuer: new x509.X509Certificate(authority.certificate.toString()).subjectName,
    notBefore: new Date(Date.now() - CLOCK_SKEW_MS),
    notAfter: new Date(Math.min(Date.now() + LIFETIME_MS, expiryOf(authority))),
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('jwk', jwk, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
    ],
  });
  return {
    'tls.crt': toBase64(`${certificate.toString('pem')}\n`),
    'tls.key': toBase64(KeyObject.from(keys.privateKey).export({ type: 'pkcs1', format: 'pem' }).toString()),
  };
}

function datesOf(client: KeyPair, authority: KeyPair): CertificateDates {
  const expiresAt = expiryOf(client);
  // A certificate that ends with its CA gains nothing from being renewed.
  if (expiresAt >= expiryOf(authority)) return { expiresAt, renewsAt: expiryOf(authority) };
  return { expiresAt, renewsAt: renewalTime({ issuedAt: Date.parse(client.certificate.validFrom), expiresAt }) };
}

/** Keeps the certificate with which the hub's own collector sends metrics. A good one is kept, whoever issued it. */
export async function ensureClientCertificate(hub: KubeClient): Promise<CertificateDates> {
  const reference = Secret.named(CLIENT_CERTIFICATE, HUB_NAMESPACE);
  const [authority, live] = await Promise.all([readAuthority(hub), hub.get(reference)]);
  const current = keyPairIn(live);
  const isGood =
    current?.certificate.issuer === authority.certificate.subject &&
    current.certificate.verify(authority.certificate.publicKey) &&
    Date.now() < datesOf(current, authority).renewsAt;
  if (isGood) return datesOf(current, authority);

  const { object } = await apply(hub, owned({ ...reference, data: await issue(authority) }), {
    live: live ?? null,
    guard: refuseUnlessOwned,
  });
  return datesOf(keyPairIn(object) as KeyPair, authority);
}
