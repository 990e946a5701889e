import { KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '../kube/x509.ts';
import { LOOPBACK } from './server-process.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Subject {
  commonName: string;
  organisations?: string[];
}

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
const pemOf = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: 'sec1', format: 'pem' }).toString();
const validity = (): { notBefore: Date; notAfter: Date } => ({
  notBefore: new Date(Date.now() - DAY_MS),
  notAfter: new Date(Date.now() + 365 * DAY_MS),
});
const nameOf = ({ commonName, organisations = [] }: Subject): x509.JsonName => [
  ...organisations.map((name) => ({ O: [name] })),
  { CN: [commonName] },
];

export async function newPrivateKey(): Promise<string> {
  return pemOf((await newKeys()).privateKey);
}

export async function newCertificateRequest(subject: Subject): Promise<{ request: string; key: string }> {
  const keys = await newKeys();
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: nameOf(subject),
    keys,
    signingAlgorithm: ALGORITHM,
  });
  return { request: request.toString('pem'), key: pemOf(keys.privateKey) };
}

export interface Authority extends KeyPair {
  /** A certificate for a client, or for a server on loopback. */
  issue: (subject: Subject) => Promise<KeyPair>;
}

export async function newAuthority(commonName: string): Promise<Authority> {
  const keys = await newKeys();
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: nameOf({ commonName }),
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return {
    cert: `${root.toString('pem')}\n`,
    key: pemOf(keys.privateKey),
    async issue(subject) {
      const { publicKey, privateKey } = await newKeys();
      const cert = await x509.X509CertificateGenerator.create({
        subject: nameOf(subject),
        issuer: root.subjectName,
        publicKey,
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        ...validity(),
        extensions: [
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
          new x509.SubjectAlternativeNameExtension([
            { type: 'ip', value: LOOPBACK },
            { type: 'dns', value: 'localhost' },
          ]),
        ],
      });
      return { cert: `${cert.toString('pem')}\n`, key: pemOf(privateKey) };
    },
  };
}
