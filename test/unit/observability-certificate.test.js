import { KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { jest } from '@jest/globals';
import { ensureClientCertificate } from '../../activities/observability/client-certificate.ts';
import { secretText } from '../../kube/kinds.ts';
import * as x509 from '../../kube/x509.ts';
import { keyPairSecret } from '../../sandbox/stand-ins/observability.ts';

const DAY_MS = 86_400_000;
const RSA = {
  name: 'RSASSA-PKCS1-v1_5',
  hash: 'SHA-256',
  modulusLength: 2048,
  publicExponent: new Uint8Array([1, 0, 1]),
};

/** A stand-in for a hub with an RSA client CA, as the Go operator makes it. It holds one other Secret. */
async function hubWithCa(days) {
  const keys = await webcrypto.subtle.generateKey(RSA, true, ['sign', 'verify']);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'O=Example, CN=client-ca',
    keys,
    signingAlgorithm: RSA,
    notAfter: new Date(Date.now() + days * DAY_MS),
  });
  const authority = keyPairSecret('observability-client-ca-certs', {
    cert: root.toString('pem'),
    key: KeyObject.from(keys.privateKey).export({ type: 'pkcs1', format: 'pem' }),
  });
  let stored;
  const store = async (secret) => (stored = secret);
  return {
    get: async ({ metadata }) => (metadata.name === authority.metadata.name ? authority : stored),
    create: store,
    serverSideApply: store,
    ca: new X509Certificate(root.toString('pem')),
    issued: () => new X509Certificate(secretText(stored, 'tls.crt')),
  };
}

const travelTo = (time) => jest.spyOn(Date, 'now').mockReturnValue(time);
afterEach(() => jest.restoreAllMocks());

test('the certificate is a year-long RSA client certificate, renewed with a fifth of its life left', async () => {
  const hub = await hubWithCa(1825);

  const { expiresAt, renewsAt } = await ensureClientCertificate(hub);

  const first = hub.issued();
  expect(first.subject).toBe('OU=acm\nCN=managed-cluster-observability');
  expect(first.publicKey.asymmetricKeyDetails.modulusLength).toBe(2048);
  expect([...first.keyUsage]).toEqual(['1.3.6.1.5.5.7.3.2']);
  expect(first.verify(hub.ca.publicKey)).toBe(true);
  expect([expiresAt, renewsAt].map((time) => Math.round((time - Date.now()) / DAY_MS))).toEqual([365, 292]);
  travelTo(renewsAt - 1);
  await ensureClientCertificate(hub);
  expect(hub.issued().serialNumber).toBe(first.serialNumber);
  travelTo(renewsAt);
  await ensureClientCertificate(hub);
  expect(hub.issued().serialNumber).not.toBe(first.serialNumber);
});

test('it ends with a CA that ends sooner, is not renewed in vain, and the expired CA is named', async () => {
  const hub = await hubWithCa(10);
  const { expiresAt } = await ensureClientCertificate(hub);
  const first = hub.issued();
  expect(first.validTo).toBe(hub.ca.validTo);

  travelTo(expiresAt - 1000);
  await ensureClientCertificate(hub);
  expect(hub.issued().serialNumber).toBe(first.serialNumber);

  travelTo(expiresAt);
  await expect(ensureClientCertificate(hub)).rejects.toMatchObject({ reason: 'Client CA unusable' });
});
