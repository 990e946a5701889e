import { setTimeout as sleep } from 'node:timers/promises';
import { apply } from '../../kube/apply.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, ignoring } from '../../kube/errors.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { asProblem, Problem } from '../../kube/problem.ts';
import { some } from '../../kube/text.ts';
import type { ImportManifests } from './import-secret.ts';
import { Klusterlet } from './kinds.ts';
import { IMMEDIATE_IMPORT_ANNOTATION } from './names.ts';

const NEW_CRD_ATTEMPTS = 25;
const NEW_CRD_RETRY_MS = 200;
const MAX_REPORTED_FAILURES = 3;

export interface AgentOptions {
  /** Whether an existing CRD is updated. Ours is minimal, so it never replaces one. */
  updatesCrds: boolean;
  /** Whether to go ahead on a cluster whose agent is registered under another name. */
  takesOver: boolean;
}

/** A new CRD is served only after a moment. */
async function onceServed<T>(write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (!hasStatus(error, 404) || attempt === NEW_CRD_ATTEMPTS) throw error;
      await sleep(NEW_CRD_RETRY_MS);
    }
  }
}

function refuseOtherCluster(existing: Klusterlet, wanted: Klusterlet): void {
  const [was, now] = [existing.spec?.clusterName, wanted.spec?.clusterName];
  if (!was || was === now) return;
  throw new Problem(
    'Cluster has another name',
    `the credentials lead to a cluster whose agent is registered as ${was}`,
    {
      blockedBy: `${describeObject(existing)} on the cluster`,
      nextAction: `Check the credentials. To take that cluster over, annotate the ManagedCluster ${IMMEDIATE_IMPORT_ANNOTATION}="".`,
    },
  );
}

/** A server names the kind of a missing object only if it has that API. */
async function lookFor(target: KubeClient, wanted: Klusterlet): Promise<{ existing?: Klusterlet; isServed?: boolean }> {
  try {
    return { existing: await target.read(wanted), isServed: true };
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    return { isServed: error.details.kind === Klusterlet.plural };
  }
}

function combine(failures: unknown[]): unknown {
  const first = failures.find((failure) => hasStatus(failure, 401, 403)) ?? failures[0];
  if (failures.length === 1) return first;
  const messages = failures.map((failure) => asProblem(failure).message).sort();
  return Object.assign(asProblem(first), { message: some(messages, MAX_REPORTED_FAILURES, '; ') });
}

/** Applies the agent's manifests, each despite the others' failures. Returns whether anything changed. */
export async function applyAgent(
  target: KubeClient,
  { crds, objects }: ImportManifests,
  options: AgentOptions,
): Promise<boolean> {
  const ofKind = (kind: string): KubeObject[] => objects.filter((object) => object.kind === kind);
  const [klusterlet] = ofKind(Klusterlet.kind) as Klusterlet[];
  const { existing, isServed } = klusterlet ? await lookFor(target, klusterlet) : {};
  if (klusterlet && existing && !options.takesOver) refuseOtherCluster(existing, klusterlet);
  // On a cluster without an agent nearly everything is new, and creating outright halves the requests.
  const isFirst = klusterlet !== undefined && !existing;

  const create = async (object: KubeObject): Promise<boolean> =>
    (await ignoring([409], target.create(object))) !== undefined;
  const put = async (object: KubeObject): Promise<boolean> =>
    (await apply(target, object, { live: isFirst ? null : undefined })).change !== 'unchanged';
  const rest = objects.filter(({ kind }) => !['Namespace', 'Deployment', Klusterlet.kind].includes(kind));
  const isBinding = ({ kind }: KubeObject): boolean => kind.endsWith('Binding');
  const stages: [KubeObject[], (object: KubeObject) => Promise<boolean>][] = [
    [options.updatesCrds || !isServed ? crds : [], options.updatesCrds ? put : create],
    [ofKind('Namespace'), isFirst ? create : put],
    [rest.filter((object) => !isBinding(object)), put],
    [[...rest.filter(isBinding), ...ofKind('Deployment')], put],
    [ofKind(Klusterlet.kind), (object) => onceServed(() => put(object))],
  ];

  const failures: unknown[] = [];
  let changed = false;
  for (const [members, write] of stages) {
    for (const result of await Promise.allSettled(members.map(write))) {
      if (result.status === 'rejected') failures.push(result.reason);
      else changed ||= result.value;
    }
    if (failures.some((failure) => hasStatus(failure, 0, 401))) break; // The rest would only fail the same way.
  }
  if (failures.length > 0) throw combine(failures);
  return changed;
}
