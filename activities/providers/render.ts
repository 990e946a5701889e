import type { ConfigMap } from '../../kube/kinds.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { ProvidersConfig } from './config.ts';
import { readComponents } from './documents.ts';
import { collecting, listed } from './findings.ts';
import {
  COMPONENT_LABEL,
  componentOf,
  isNamespace,
  keyOf,
  NAME_LABEL,
  OWNER_LABEL,
  TYPE_LABEL,
  VERSION_LABEL,
  type Provider,
} from './names.ts';
import { normalise } from './normalise.ts';
import { isOpenShiftBuild, OPENSHIFT_VARIABLES, replacePlaceholders } from './openshift-build.ts';
import { contractOf } from './release-series.ts';
import { retarget } from './retarget.ts';
import { MAX_COMPONENTS_BYTES, tooLarge, unpackComponents } from './transport.ts';

export interface Values {
  variables: Map<string, string>;
  /** Those among `variables` that came from the Secret. */
  secretNames: string[];
  images: Map<string, string>;
}

export interface Rendering {
  /** With problems, as many as could be read. */
  objects: KubeObject[];
  /** Those that a value from the Secret went into. */
  confidential: Set<KubeObject>;
  targetNamespace: string;
  version?: string;
  contract?: string;
  problems: Problem[];
}

const versionOf = ({ metadata }: ConfigMap): string | undefined =>
  metadata.labels?.[VERSION_LABEL]?.replace(/^(?=\d)/, 'v');

function sourceProblems(provider: Provider, sources: ConfigMap[], namespace: string): Problem[] {
  if (sources.length === 0) {
    const labels = `${TYPE_LABEL}=${provider.type} and ${NAME_LABEL}=${provider.name}`;
    return [
      new Problem('No transport ConfigMap', `no ConfigMap in ${namespace} has the labels ${labels}`, {
        nextAction: `Run fleetwright load-provider ${provider.type}-components.yaml --namespace ${namespace}.`,
      }),
    ];
  }
  if (new Set(sources.map(versionOf)).size === 1) return [];
  const versions = sources.map((source) => `${describeObject(source)} is ${versionOf(source) ?? 'unversioned'}`);
  return [new Problem('Mixed versions', listed(versions), { nextAction: 'Keep the ConfigMaps of one version only.' })];
}

function unpackAll(sources: ConfigMap[], problems: Problem[]): Map<string, string> {
  const texts = new Map<string, string>();
  let size = 0;
  for (const source of sources) {
    const text = collecting(problems, () => unpackComponents(source));
    if (text === undefined) continue;
    size += Buffer.byteLength(text);
    if (size > MAX_COMPONENTS_BYTES) {
      problems.push(tooLarge(describeObject(source)));
      return new Map();
    }
    texts.set(describeObject(source), text);
  }
  return texts;
}

function missing(what: 'variables' | 'images', names: string[], where: string): Problem[] {
  if (names.length === 0) return [];
  const message = `the ${what} ${listed(names.sort())} have no value`;
  return [new Problem(`Missing ${what}`, message, { nextAction: `Set the ${what} in ${where}.` })];
}

/** Turns a provider's transport ConfigMaps into the objects to install. It finds every problem, not just the first. */
export async function render(
  provider: Provider,
  sources: ConfigMap[],
  values: Values,
  config: ProvidersConfig,
): Promise<Rendering> {
  const problems = sourceProblems(provider, sources, config.namespace);
  const texts = unpackAll(sources, problems);
  const isStock = ![...texts.values()].some(isOpenShiftBuild);
  const variables = isStock ? values.variables : new Map([...OPENSHIFT_VARIABLES, ...values.variables]);

  const objects: KubeObject[] = [];
  const confidential = new Set<KubeObject>();
  const unset = new Set<string>();
  for (const [source, text] of texts) {
    const components = await readComponents(text, variables, source);
    const advice = { blockedBy: source, nextAction: `Correct ${source}.` };
    problems.push(
      ...components.problems.map((one) => new Problem(one.reason, one.message, { ...advice, ...one.advice })),
    );
    if (components.objects.length + components.problems.length === 0)
      problems.push(new Problem('Invalid transport ConfigMap', `${source} holds no objects`, advice));
    for (const name of components.missingVariables) unset.add(name);
    for (const { object: manifest, variables: used } of components.objects) {
      const object = collecting(problems, () => normalise(manifest));
      if (!object) continue;
      objects.push(object);
      if (values.secretNames.some((name) => used.has(name))) confidential.add(object);
    }
  }
  problems.push(
    ...missing('variables', [...unset], 'providers.variables, or in the Secret that providers.variablesSecret names'),
    ...missing('images', replacePlaceholders(objects, provider, values.images), 'providers.images'),
  );

  const namespaces = new Set(objects.filter(isNamespace).map(({ metadata }) => metadata.name));
  if (namespaces.size > 1)
    problems.push(new Problem('Invalid manifest', `a release may hold one Namespace, not ${listed([...namespaces])}`));
  const targetNamespace = retarget(objects, config);
  for (const { metadata } of objects) {
    const cluster = { [COMPONENT_LABEL]: componentOf(provider), 'clusterctl.cluster.x-k8s.io': '' };
    metadata.labels = { ...cluster, ...metadata.labels, [OWNER_LABEL]: keyOf(provider) };
  }

  const described = sources.find(({ data }) => data?.metadata?.trim()) ?? sources[0];
  const version = described && versionOf(described);
  const metadata = isStock ? described?.data?.metadata : undefined;
  const contract =
    described && version && metadata?.trim()
      ? collecting(problems, () => contractOf(metadata, version, `the metadata in ${describeObject(described)}`))
      : undefined;
  return { objects, confidential, targetNamespace, version, contract, problems };
}
