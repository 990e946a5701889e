import { fileURLToPath } from 'node:url';
import type { Dependencies } from '../../activities/shared/dependencies.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { readUserFile } from '../../kube/files.ts';
import { Deployment } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import type { PolicyRule } from '../../kube/rbac.ts';
import { matchesSelector } from '../../kube/selectors.ts';
import { some } from '../../kube/text.ts';
import { parseYaml } from '../../kube/yaml.ts';
import type { Config, EnabledFamily } from '../../workers/config.ts';
import { readBinding, NOT_RUNNING } from '../temporal/binding.ts';
import { connectTemporal, explainTemporal, temporalFromEnvironment } from '../temporal/connection.ts';
import { missingSearchAttributes } from '../temporal/search-attributes.ts';

export interface Finding {
  check: string;
  level: 'ok' | 'warning' | 'failed';
  message: string;
  fix?: string;
}

/** A check says what it found, or throws the Problem that it found. */
export async function check(name: string, run: () => Promise<string | Omit<Finding, 'check'>>): Promise<Finding> {
  try {
    const found = await run();
    return { check: name, ...(typeof found === 'string' ? { level: 'ok', message: found } : found) };
  } catch (error) {
    const { reason, message, advice } = asProblem(explainTemporal(error));
    return { check: name, level: 'failed', message: `${reason}: ${message}`, fix: advice.nextAction };
  }
}

/** The Helm chart's rules are the one statement of what each part needs. */
async function rulesOf(part: string): Promise<{ cluster?: PolicyRule[]; namespace?: PolicyRule[] }> {
  const path = fileURLToPath(new URL(`../../../deploy/chart/rules/${part}.yaml`, import.meta.url));
  return parseYaml(await readUserFile(path), path) as { cluster?: PolicyRule[] };
}

async function checkPermissions({ hub, namespace: ownNamespace }: Dependencies, part: string): Promise<string> {
  const { cluster = [], namespace = [] } = await rulesOf(part);
  const expand = (rules: PolicyRule[], scope?: string): Record<string, string | undefined>[] =>
    rules.flatMap(({ apiGroups: [group], resources, verbs, resourceNames: [name] = [] }) =>
      resources.flatMap((path) =>
        verbs.map((verb) => ({
          group,
          resource: path.split('/')[0],
          subresource: path.split('/')[1],
          verb,
          name,
          namespace: scope,
        })),
      ),
    );
  const needed = [...expand(cluster), ...expand(namespace, ownNamespace)];
  const answers = await Promise.all(
    needed.map((resourceAttributes) =>
      hub.request<{ status: { allowed: boolean } }>({
        method: 'POST',
        path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
        action: 'check a permission',
        body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } },
      }),
    ),
  );
  const missing = needed
    .filter((_, index) => !answers[index]?.status.allowed)
    .map(({ verb, resource, subresource }) => `${verb ?? ''} ${[resource, subresource].filter(Boolean).join('/')}`);
  if (missing.length === 0) return `all ${needed.length} are granted`;
  throw new Problem('Permission denied', `may not ${some(missing)}`, {
    nextAction: `Grant the rules in deploy/chart/rules/${part}.yaml; the Helm chart does.`,
  });
}

async function checkApis(hub: KubeClient, { family }: EnabledFamily): Promise<string> {
  const served = await Promise.all(family.requiredApis.map((type) => hub.discovery.find(type)));
  const missing = family.requiredApis
    .filter((_, index) => !served[index])
    .map(({ kind, apiVersion }) => `${kind} (${apiVersion})`);
  if (missing.length === 0) return 'all that it needs are served';
  throw new Problem('API missing', `the hub does not serve ${some(missing)}`, {
    nextAction: `Install what provides it, or remove the section ${family.section}. OCM's come with clusteradm init.`,
  });
}

async function checkRivals(hub: KubeClient, { family }: EnabledFamily): Promise<string | Omit<Finding, 'check'>> {
  const lists = family.rivalDeployments.map((name) => hub.list(Deployment, { fieldSelector: `metadata.name=${name}` }));
  let found;
  try {
    found = (await Promise.all(lists)).flat().filter(({ spec }) => (spec as { replicas?: number }).replicas !== 0);
  } catch (error) {
    if (hasStatus(error, 403))
      return { level: 'warning', message: 'not checked', fix: 'Run doctor as someone who may list Deployments.' };
    throw error;
  }
  if (found.length === 0) return 'none is running';
  return {
    level: 'warning',
    message: `${some(found.map(describeObject))} does the same work`,
    fix: 'See docs/adopting.md before you run both.',
  };
}

async function checkTemporal(hub: KubeClient): Promise<string | Omit<Finding, 'check'>> {
  const target = temporalFromEnvironment();
  const { address } = target.connectionOptions;
  if (!address) return 'TEMPORAL_ADDRESS is not set, so `run` starts an embedded one';
  const temporal = await connectTemporal(target);
  const missing = await missingSearchAttributes(temporal);
  const isBound = await readBinding(temporal, hub).then(
    () => true,
    (error: unknown) => {
      if (error instanceof Problem && error.reason === NOT_RUNNING) return false;
      throw error;
    },
  );
  const notes = [
    isBound ? 'serves this hub' : 'is unused',
    missing.length > 0 && `\`run\` will register ${missing.length} search attributes`,
  ];
  return `namespace ${target.namespace} at ${address} ${notes.filter(Boolean).join('; ')}`;
}

async function checkSelector({ hub, clusterSelector }: Dependencies): Promise<string | Omit<Finding, 'check'>> {
  const clusters = await hub.list(ManagedCluster, { metadataOnly: true });
  const selected = clusters.filter(({ metadata }) => matchesSelector(clusterSelector, metadata.labels)).length;
  const message = `selects ${selected} of ${clusters.length} clusters`;
  return selected > 0 || clusters.length === 0
    ? message
    : { level: 'warning', message, fix: 'Label a cluster to match it.' };
}

/** Everything that `run` depends on. It only reads. */
export async function diagnose(dependencies: Dependencies, config: Config): Promise<Finding[]> {
  const { hub } = dependencies;
  const reachable = await check('hub', async () => {
    const { gitVersion } = await hub.request<{ gitVersion: string }>({
      method: 'GET',
      path: '/version',
      action: 'reach the hub',
    });
    return `Kubernetes ${gitVersion}`;
  });
  if (reachable.level === 'failed') return [reachable];

  const familyChecks = (enabled: EnabledFamily): Promise<Finding>[] => {
    const { family } = enabled;
    return [
      check(`${family.section}: APIs`, () => checkApis(hub, enabled)),
      check(`${family.section}: permissions`, () => checkPermissions(dependencies, family.section)),
      check(`${family.section}: other controllers`, () => checkRivals(hub, enabled)),
      check(
        `${family.section}: settings`,
        async () => (await family.checkSettings?.(dependencies, enabled.config)) ?? 'valid',
      ),
    ];
  };
  return Promise.all([
    Promise.resolve(reachable),
    check('Temporal', () => checkTemporal(hub)),
    check('clusterSelector', () => checkSelector(dependencies)),
    check('permissions', () => checkPermissions(dependencies, 'core')),
    ...config.families.flatMap(familyChecks),
  ]);
}
