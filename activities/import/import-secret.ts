import { parseKubeconfig, selectContext } from '../../kube/kubeconfig.ts';
import { secretText, type Secret } from '../../kube/kinds.ts';
import { describeObject, timestamp, toBase64, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { IssuedToken } from '../../kube/rbac.ts';
import { parseManifests, toYamlStream } from '../../kube/yaml.ts';
import { BOOTSTRAP_SECRET } from './names.ts';

export type TokenLife = Omit<IssuedToken, 'token'>;

export interface ImportManifests {
  crds: KubeObject[];
  objects: KubeObject[];
}

export const isBootstrapSecret = (object: KubeObject): object is Secret =>
  object.kind === 'Secret' && object.metadata.name === BOOTSTRAP_SECRET;

export function renderImportData(
  { crds, objects }: ImportManifests,
  life: TokenLife | undefined,
): Record<string, string> {
  return {
    'crds.yaml': toBase64(toYamlStream(crds)),
    'import.yaml': toBase64(toYamlStream(objects)),
    ...(life && { creation: toBase64(timestamp(life.issuedAt)), expiration: toBase64(timestamp(life.expiresAt)) }),
  };
}

export function readImportManifests(secret: Secret): ImportManifests {
  const read = (key: string): KubeObject[] =>
    parseManifests(secretText(secret, key) ?? '', `${key} of ${describeObject(secret)}`);
  const objects = read('import.yaml');
  if (objects.length > 0) return { crds: read('crds.yaml'), objects };
  throw new Problem('Invalid import Secret', `${describeObject(secret)} has no import.yaml`, {
    blockedBy: describeObject(secret),
  });
}

/** Undefined for a token that never expires. */
export function tokenLifeOf(secret: Secret | undefined): TokenLife | undefined {
  const timeOf = (key: string): number => Date.parse(secretText(secret, key) ?? '');
  const life = { issuedAt: timeOf('creation'), expiresAt: timeOf('expiration') };
  return Number.isNaN(life.issuedAt + life.expiresAt) ? undefined : life;
}

/** Undefined if the Secret is too damaged to hold one, in which case it is simply made anew. */
export function bootstrapTokenOf(secret: Secret): string | undefined {
  try {
    const kubeconfig = secretText(readImportManifests(secret).objects.find(isBootstrapSecret), 'kubeconfig');
    return selectContext(parseKubeconfig(kubeconfig ?? '', BOOTSTRAP_SECRET), BOOTSTRAP_SECRET).user.token ?? undefined;
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}
