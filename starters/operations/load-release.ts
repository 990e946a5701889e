import { providerNameSchema } from '../../activities/providers/config.ts';
import { listTransports } from '../../activities/providers/desired.ts';
import { readComponents } from '../../activities/providers/documents.ts';
import { containersOf } from '../../activities/providers/fields.ts';
import { listed, summarise } from '../../activities/providers/findings.ts';
import {
  COMPONENT_LABEL,
  CORE,
  CORE_KEY,
  keyOf,
  NAME_LABEL,
  PROVIDER_TYPES,
  providerOf,
  TYPE_LABEL,
  VERSION_LABEL,
  type Provider,
} from '../../activities/providers/names.ts';
import { contractOf } from '../../activities/providers/release-series.ts';
import { MAX_COMPONENTS_BYTES, packComponents, tooLarge } from '../../activities/providers/transport.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { ignoring } from '../../kube/errors.ts';
import { ConfigMap, Namespace } from '../../kube/kinds.ts';
import { describeObject, FIELD_MANAGER, MANAGED_BY_LABEL, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { labelValueSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';

const INVALID = 'Invalid release';

export interface Release {
  components: string;
  /** Names the components in errors. */
  source: string;
  metadata?: { text: string; source: string };
  /** These two are read from the components unless given. */
  key?: string;
  version?: string;
}

export interface Transport {
  provider: Provider;
  version: string;
  configMap: ConfigMap;
  /** Variables that have no default. */
  variables: string[];
}

function theOnly(values: (string | undefined)[], source: string, what: string, flag: string): string {
  const [value, ...others] = new Set(values.filter((one) => one !== undefined));
  if (value && others.length === 0) return value;
  throw new Problem(INVALID, `${source} does not name exactly one ${what}`, { nextAction: `Give it with ${flag}.` });
}

function providerNamed(key: string): Provider {
  const provider = providerOf(key === CORE.name ? CORE_KEY : key);
  if (provider && providerNameSchema.safeParse(provider.name).success) return provider;
  throw new Problem(INVALID, `${JSON.stringify(key.slice(0, 100))} is not a provider such as infrastructure-aws`, {
    nextAction: `Give --provider TYPE-NAME, where TYPE is one of ${PROVIDER_TYPES.join(', ')}.`,
  });
}

function managerTags(objects: KubeObject[]): (string | undefined)[] {
  const managers = objects.flatMap(containersOf).filter(({ name }) => name === 'manager');
  return managers.map(({ image }) => /:(v?\d+\.\d+[\w.-]*)(@|$)/.exec(String(image))?.[1]);
}

/** Checks a downloaded release and wraps it, unchanged, in a transport ConfigMap. */
export async function transportOf(release: Release, namespace: string): Promise<Transport> {
  const { components, source, metadata } = release;
  if (Buffer.byteLength(components) > MAX_COMPONENTS_BYTES) throw tooLarge(source);
  const read = await readComponents(components, new Map(), source);
  const fault = summarise(read.problems);
  if (fault) throw new Problem(fault.cause ?? INVALID, fault.message ?? '', fault);
  const objects = read.objects.map(({ object }) => object);
  if (objects.length === 0) throw new Problem(INVALID, `${source} holds no objects`);
  if (objects.every(({ kind, metadata: { labels } }) => kind === ConfigMap.kind && labels?.[TYPE_LABEL])) {
    throw new Problem(INVALID, `${source} is a transport ConfigMap already`, {
      nextAction: 'Apply it with kubectl apply --server-side.',
    });
  }

  const labelled = objects.map((object) => object.metadata.labels?.[COMPONENT_LABEL]);
  const provider = providerNamed(release.key ?? theOnly(labelled, source, 'provider', '--provider'));
  const version = release.version ?? theOnly(managerTags(objects), source, 'version', '--provider-version');
  validate(labelValueSchema.min(1), version, { reason: INVALID, source: 'the version' });
  if (metadata) contractOf(metadata.text, version, metadata.source);

  const labels = {
    [TYPE_LABEL]: provider.type,
    [NAME_LABEL]: provider.name,
    [VERSION_LABEL]: version,
    [MANAGED_BY_LABEL]: FIELD_MANAGER,
  };
  const empty = {
    ...ConfigMap.named(keyOf(provider), namespace, { labels }),
    ...(metadata && { data: { metadata: metadata.text } }),
  };
  return {
    provider,
    version,
    configMap: packComponents(empty, components, source),
    variables: [...read.missingVariables].sort(),
  };
}

/** Makes it the provider's only ConfigMap. Others' ConfigMaps are overwritten or deleted only with `replace`. */
export async function storeTransport(
  hub: KubeClient,
  { provider, configMap }: Transport,
  replace: boolean,
): Promise<void> {
  const { name, namespace = '' } = configMap.metadata;
  await ignoring([403, 409], hub.create(Namespace.named(namespace)));
  await retryOnConflict(async () => {
    const [live, siblings] = await Promise.all([hub.get(configMap), listTransports(hub, namespace, provider, true)]);
    const others = siblings.filter(({ metadata }) => metadata.name !== name);
    const foreign = [live ?? [], others]
      .flat()
      .filter(({ metadata }) => metadata.labels?.[MANAGED_BY_LABEL] !== FIELD_MANAGER);
    if (foreign.length > 0 && !replace) {
      throw new Problem('Object exists', `${listed(foreign.map(describeObject))} was not loaded by this command`, {
        nextAction: 'To put this release in its place, add --replace.',
      });
    }
    // First the new one: beside the old it is refused as a mix, where a part of the old alone could be rolled out.
    const { resourceVersion } = live?.metadata ?? {};
    await (live
      ? hub.replace({ ...configMap, metadata: { ...configMap.metadata, resourceVersion } })
      : hub.create(configMap));
    for (const other of others) await hub.delete(other);
  });
}
