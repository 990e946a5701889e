import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { Secret } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import type { ManagedCluster } from '../shared/ocm.ts';
import { readPullSecret } from '../shared/pull-secret.ts';
import { REGISTRIES_ANNOTATION } from './names.ts';
import { refuseUnlessShared } from './ownership.ts';

const registriesSchema = z.strictObject({
  pullSecret: z
    .string()
    .regex(/^([-a-z0-9]+\.[-a-z0-9.]+)?$/, 'must be <namespace>.<name>')
    .nullish(),
  registries: z
    .array(
      z.strictObject({ source: z.string().optional(), mirror: z.string().regex(/^[^\s/]\S*$/, 'must be a registry') }),
    )
    .nullish(),
});

export interface Mirror {
  source?: string;
  mirror: string;
}

/** A cluster's own registries, and the base64 credentials for them if it names any. */
export interface Registries {
  mirrors: Mirror[];
  credentials?: string;
}

const withoutTrailingSlashes = (path = ''): string => path.replace(/(?<!\/)\/+$/, '');

/** Each mirror is tried on the original image, and the last that changes it wins. */
export function mirrored(image: string, mirrors: Mirror[]): string {
  const rewritten = mirrors.map((entry) => {
    const source = withoutTrailingSlashes(entry.source);
    const mirror = withoutTrailingSlashes(entry.mirror);
    if (!source) return `${mirror}/${image.slice(image.lastIndexOf('/') + 1)}`;
    return image.startsWith(source) ? mirror + image.slice(source.length) : image;
  });
  return rewritten.findLast((candidate) => candidate !== image) ?? image;
}

export function parseRegistries(cluster: ManagedCluster): z.infer<typeof registriesSchema> {
  const source = `annotation ${REGISTRIES_ANNOTATION}`;
  const reason = 'Invalid annotation';
  try {
    const value = parseYaml(cluster.metadata.annotations?.[REGISTRIES_ANNOTATION] ?? '', source);
    return validate(registriesSchema, value ?? {}, { reason, source });
  } catch (error) {
    const advice = { blockedBy: describeObject(cluster), nextAction: 'Correct or remove the annotation.' };
    throw new Problem(reason, asProblem(error).message, advice);
  }
}

export async function readRegistries(hub: KubeClient, cluster: ManagedCluster): Promise<Registries> {
  const { pullSecret, registries } = parseRegistries(cluster);
  const mirrors = registries ?? [];
  if (!pullSecret) return { mirrors };
  // A Secret's name can have dots, and a namespace's cannot.
  const [namespace = '', ...rest] = pullSecret.split('.');
  const name = rest.join('.');
  await refuseUnlessShared(hub, cluster.metadata.name, Secret.named(name, namespace));
  return { mirrors, credentials: await readPullSecret(hub, name, namespace) };
}
