import { LRUCache } from 'lru-cache';
import { describeObject, hashOf, isRecord, type StringMap } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import type { StateStore } from '../shared/state-store.ts';
import { Deployable } from './kinds.ts';
import {
  CLUSTER_ADMIN,
  HOSTING_SUBSCRIPTION,
  IS_SHARED,
  isLocal,
  isYes,
  PAUSE_LABEL,
  RECONCILE_OPTION,
  ROLLING_TARGET,
  SYNC_SOURCE,
} from './names.ts';
import { dependenciesOf, invalid, specOf, type Dependency, type Overrides } from './spec.ts';

const MAX_SOURCES = 100;

/** One Deployable's share of a revision. */
export interface Source {
  name: string;
  template: Record<string, unknown>;
  overrides: Overrides[];
  labels: StringMap;
  annotations?: StringMap;
  option?: string;
  asksForAdmin?: boolean;
  /** Its objects are its own, so several Deployables can depend on it. */
  isShared?: boolean;
  /** It looks after its own objects on the hub. */
  skipsHub?: boolean;
}

/** Everything that decides what a cluster gets, frozen. Where it goes, and how fast, is not part of it. */
export interface Revision {
  sources: Source[];
  host?: string;
  syncSource?: string;
}

export type ReadDeployable = (reference: Deployable) => Promise<Deployable | undefined>;

export const revisionIdOf = (revision: Revision): string => hashOf(revision).slice(0, 10);

/** `namespace/name` of the Subscription that the Deployable, or else its template, names as host. */
export function hostOf({ metadata, spec }: Deployable): string | undefined {
  const { metadata: own } = isRecord(spec?.template) ? spec.template : {};
  const inTemplate = isRecord(own) && isRecord(own.annotations) ? own.annotations[HOSTING_SUBSCRIPTION] : undefined;
  const host = metadata.annotations?.[HOSTING_SUBSCRIPTION] ?? inTemplate;
  return typeof host === 'string' && /^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/.test(host) ? host : undefined;
}

function sourceOf(deployable: Deployable, entry?: Dependency): Source {
  const { template, overrides = [] } = specOf(deployable);
  if (!template) throw invalid(`${describeObject(deployable)} has no template`);
  const { name, labels, annotations = {} } = deployable.metadata;
  const { [PAUSE_LABEL]: _paused, ...copied } = { ...labels, ...entry?.labels };
  const isShared = entry && (entry.annotations?.[IS_SHARED] ?? annotations[IS_SHARED]) === 'true';
  return {
    name,
    template,
    overrides,
    labels: copied,
    annotations: entry?.annotations,
    option: annotations[RECONCILE_OPTION],
    asksForAdmin: isYes(annotations[CLUSTER_ADMIN]) || undefined,
    isShared: isShared || undefined,
    skipsHub: (entry && (isShared || isLocal(deployable))) || undefined,
  };
}

/** The revision that a Deployable asks for, with its rolling-update target and its dependencies read in. */
export async function snapshot(deployable: Deployable, read: ReadDeployable): Promise<Revision> {
  const { name, namespace, annotations = {} } = deployable.metadata;
  const sibling = async (siblingName: string, role: string): Promise<Deployable> => {
    const reference = Deployable.named(siblingName, namespace);
    const found = await read(reference);
    if (found) return found;
    throw new Problem('Deployable missing', `the ${role} ${describeObject(reference)} does not exist`, {
      blockedBy: describeObject(reference),
      nextAction: 'Create it, or remove the reference to it.',
    });
  };

  const own = sourceOf(deployable);
  const targetName = annotations[ROLLING_TARGET];
  if (targetName) {
    const target = sourceOf(await sibling(targetName, 'rolling-update target'));
    Object.assign(own, { template: target.template, overrides: [...own.overrides, ...target.overrides] });
  }

  const sources = new Map([[name, own]]);
  const addDependencies = async (parent: Deployable, chain: string[]): Promise<void> => {
    for (const entry of dependenciesOf(specOf(parent))) {
      if (entry.namespace && entry.namespace !== namespace)
        throw invalid(`the dependency ${entry.namespace}/${entry.name} is in another namespace`);
      if (chain.includes(entry.name))
        throw invalid(`the dependencies form a cycle: ${[...chain, entry.name].join(' -> ')}`);
      if (sources.has(entry.name)) continue;
      if (sources.size > MAX_SOURCES) throw invalid(`there are more dependencies than the limit of ${MAX_SOURCES}`);
      const dependency = await sibling(entry.name, 'dependency');
      sources.set(entry.name, sourceOf(dependency, entry));
      await addDependencies(dependency, [...chain, entry.name]);
    }
  };
  await addDependencies(deployable, [name]);
  return { sources: [...sources.values()], host: hostOf(deployable), syncSource: annotations[SYNC_SOURCE] };
}

/** Revisions never change, so one that has been read or written is not read again. */
export class RevisionStore {
  private readonly known = new LRUCache<string, Revision>({
    maxSize: 32 * 2 ** 20,
    sizeCalculation: (revision) => JSON.stringify(revision).length,
  });

  constructor(private readonly store: StateStore) {}

  async read(key: string, id: string): Promise<Revision | undefined> {
    const name = nameOf(key, id);
    const revision = this.known.get(name) ?? (await this.store.read<Revision>(name));
    if (revision && !this.known.has(name)) this.known.set(name, revision);
    return revision;
  }

  async write(key: string, id: string, revision: Revision, isListed: boolean): Promise<void> {
    const name = nameOf(key, id);
    if (isListed && this.known.has(name)) return;
    await this.store.update<Revision>(name, (stored) => stored ?? revision);
    this.known.set(name, revision);
  }

  async delete(key: string, ids: string[]): Promise<void> {
    for (const id of ids) this.known.delete(nameOf(key, id));
    await Promise.all(ids.map((id) => this.store.delete(nameOf(key, id))));
  }
}

const nameOf = (key: string, id: string): string => `deployable-revisions/${key}/${id}`;
