import { Deployable } from '../activities/deployables/kinds.ts';
import { MultiClusterHub } from '../activities/hub-install/kinds.ts';
import { ManagedCluster, ManagedClusterAddOn, ManifestWork } from '../activities/shared/ocm.ts';
import * as kinds from '../kube/kinds.ts';
import { describeObject, hashOf, type KubeObject } from '../kube/objects.ts';
import { Watch } from '../kube/watch.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { APP_NAMESPACE, type Arena } from './arena.ts';
import { Violation } from './invariants.ts';

const EVERYWHERE = [
  kinds.Namespace,
  kinds.ConfigMap,
  kinds.Secret,
  kinds.ServiceAccount,
  kinds.Deployment,
  kinds.CustomResourceDefinition,
  kinds.RoleBinding,
  kinds.ClusterRole,
  kinds.ClusterRoleBinding,
];
const ON_THE_HUB = [ManagedCluster, ManagedClusterAddOn, ManifestWork, Deployable];
const OWN_STATE = /^hub: Secret fleetwright\/state-/;

/** It is on every cluster before any Deployable is. */
export const FOREIGN = { ...kinds.ConfigMap.named('someone-elses', APP_NAMESPACE), data: { owner: 'someone else' } };

const contentOf = ({ metadata, status, ...fields }: KubeObject): string => hashOf([metadata.labels, fields]);

/** Follows every cluster's objects, under names like `east: Deployment shop/web`, and judges each that comes or goes. */
export class Observer {
  readonly synced: Promise<unknown>;
  /** The UIDs of objects that the user deletes and expects back. */
  readonly restored = new Set<string | undefined>();
  /** Told of each violation. */
  onViolation?: (violation: Violation) => void;

  private readonly objects = new Map<string, KubeObject>();
  private readonly removable = new Set<RegExp>();
  private readonly buried = new Set<RegExp>();

  constructor({ hub, east, west, signal }: Arena) {
    const follow = (cluster: SandboxCluster, kind: kinds.TypeName): Promise<void> => {
      const nameOf = (object: KubeObject): string => `${cluster.name}: ${describeObject(object)}`;
      return new Watch(
        cluster.client,
        kind,
        { signal },
        { changed: (object) => this.see(nameOf(object), object), deleted: (object) => this.lose(nameOf(object)) },
      ).synced;
    };
    this.synced = Promise.all([
      ...[hub, east, west].flatMap((cluster) => EVERYWHERE.map((kind) => follow(cluster, kind))),
      ...ON_THE_HUB.map((kind) => follow(hub, kind)),
      follow(east, MultiClusterHub),
    ]);
  }

  named(pattern: RegExp): string[] {
    return [...this.objects.keys()].filter((name) => pattern.test(name));
  }

  /** Whether an object exists, and has this text anywhere in it. */
  has(name: string, text = ''): boolean {
    return this.objects.has(name) && JSON.stringify(this.objects.get(name)).includes(text);
  }

  /** Lets these objects go, until the returned function is called. */
  allowRemoval(pattern: RegExp): () => void {
    this.removable.add(pattern);
    return () => this.removable.delete(pattern);
  }

  /** None of these may come back. */
  bury(pattern: RegExp): void {
    this.buried.add(pattern);
  }

  /** A digest of each object's labels and content. */
  inventory(): Map<string, string> {
    return new Map([...this.objects].map(([name, object]) => [name, contentOf(object)]));
  }

  private see(name: string, object: KubeObject): void {
    if (OWN_STATE.test(name)) return;
    if (this.objects.has(name) && name.endsWith(describeObject(FOREIGN)))
      this.onViolation?.(new Violation('foreign', name));
    if (this.objects.get(name)?.metadata.uid !== object.metadata.uid) this.lose(name);
    this.objects.set(name, object);
    if ([...this.buried].some((pattern) => pattern.test(name))) this.onViolation?.(new Violation('resurrection', name));
  }

  private lose(name: string): void {
    const lost = this.objects.get(name);
    this.objects.delete(name);
    if (!lost || this.restored.has(lost.metadata.uid) || [...this.removable].some((pattern) => pattern.test(name)))
      return;
    this.onViolation?.(new Violation('deletes', name));
  }
}
