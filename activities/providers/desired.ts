import type { KubeClient } from '../../kube/client.ts';
import { ConfigMap, Secret } from '../../kube/kinds.ts';
import { describeObject, fromBase64, hashOf } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { imagesSchema } from './config.ts';
import type { ProviderContext } from './context.ts';
import { collecting } from './findings.ts';
import { IMAGES_CONFIG_MAP, keyOf, keyOfTransport, NAME_LABEL, type Provider } from './names.ts';
import { render, type Values } from './render.ts';
import { resolveRevision, type Desired } from './revision.ts';

export async function listTransports(
  hub: KubeClient,
  namespace: string,
  provider: Provider,
  metadataOnly = false,
): Promise<ConfigMap[]> {
  const found = await hub.list(ConfigMap, { namespace, labelSelector: `${NAME_LABEL}=${provider.name}`, metadataOnly });
  return found.filter(({ metadata }) => keyOfTransport(metadata.labels) === keyOf(provider));
}

async function readValues({ hub, namespace, config }: ProviderContext): Promise<Values & { problems: Problem[] }> {
  const reference = config.variablesSecret ? Secret.named(config.variablesSecret, namespace) : undefined;
  const [secret, imageMap] = await Promise.all([
    reference && hub.get(reference),
    hub.get(ConfigMap.named(IMAGES_CONFIG_MAP, config.namespace)),
  ]);
  const problems: Problem[] = [];
  if (reference && !secret) {
    const advice = {
      blockedBy: describeObject(reference),
      nextAction: 'Create the Secret, with one key per variable.',
    };
    problems.push(new Problem('Variables Secret missing', `${advice.blockedBy} does not exist`, advice));
  }
  const published =
    imageMap &&
    collecting(problems, () => {
      const source = `images.json in ${describeObject(imageMap)}`;
      const images = parseYaml(imageMap.data?.['images.json'] ?? '', source) ?? {};
      return validate(imagesSchema, images, { reason: 'Invalid images', source, blockedBy: describeObject(imageMap) });
    });
  // A value made with `--from-file` or `echo` ends in a newline that nobody meant.
  const secrets = Object.entries(secret?.data ?? {}).map(
    ([name, encoded]) => [name, fromBase64(encoded).replace(/\r?\n$/, '')] as const,
  );
  return {
    variables: new Map([...Object.entries(config.variables), ...secrets]),
    secretNames: secrets.map(([name]) => name),
    images: new Map(Object.entries({ ...published, ...config.images })),
    problems,
  };
}

function digestOf(sources: ConfigMap[], { variables, secretNames, images }: Values): string {
  const versions = sources.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]);
  return hashOf([versions, [...variables], secretNames, [...images]]);
}

/** An API can also go. So a revision that has yet to start is resolved against the hub each time it is considered. */
export function forgetResolution({ renderings }: ProviderContext, key: string, currentId: string | undefined): void {
  const cached = renderings.get(key);
  if (cached && cached.desired?.info.id !== currentId) cached.desired = undefined;
}

/** The revision that a provider's inputs ask for, or that `instead` would. Unchanged inputs are not fetched again. */
export async function readDesired(context: ProviderContext, provider: Provider, instead?: ConfigMap): Promise<Desired> {
  const { hub, config, renderings } = context;
  let cached = instead ? undefined : renderings.get(keyOf(provider));
  const [values, heads] = await Promise.all([
    readValues(context),
    cached && listTransports(hub, config.namespace, provider, true),
  ]);
  if (!cached || cached.inputs !== digestOf(heads ?? [], values)) {
    const sources = instead ? [instead] : await listTransports(hub, config.namespace, provider);
    cached = { inputs: digestOf(sources, values), rendering: await render(provider, sources, values, config) };
    renderings.set(keyOf(provider), cached);
  }
  // An API that was missing may have come since.
  if (cached.desired?.problems.length !== 0) cached.desired = await resolveRevision(hub, cached.rendering);
  return { ...cached.desired, problems: [...values.problems, ...cached.desired.problems] };
}
