import PQueue from 'p-queue';
import type { KubeClient } from '../../kube/client.ts';
import { installCrd } from '../../kube/crd.ts';
import { editMetadata } from '../../kube/edit.ts';
import { hasStatus } from '../../kube/errors.ts';
import { recordEvent, type EventText } from '../../kube/events.ts';
import { describeObject, isDeleting, type KubeObject } from '../../kube/objects.ts';
import { inDependencyOrder } from '../../kube/order.ts';
import { asProblem } from '../../kube/problem.ts';
import type { Context } from './config.ts';
import { faultOf, type Fault } from './faults.ts';
import { reopen, type Opened, type Ticket } from './gate.ts';
import { isMarkedBy, OWNED_BY_OTHERS, syncObject } from './hub-object.ts';
import { addToInventory, editInventory, listed, type Listed } from './inventory.ts';
import { Subscription } from './kinds.ts';
import { DEPLOYER, idOf, isCrd, isKept, isNamespace, namespaceOf, SYNCED_LABEL } from './names.ts';
import { readinessOf } from './readiness.ts';
import type { Item, Rendering } from './render.ts';
import { packageFailureIn } from './status.ts';

const CONCURRENCY = 16;

/** One pass over a Deployable's objects on the hub. */
export class HubSync {
  readonly faults: Fault[] = [];
  /** Objects that were written, and report a failure of their own. */
  readonly broken: Fault[] = [];
  readonly live: KubeObject[] = [];
  readonly unready: string[] = [];
  readonly kept: string[] = [];
  readonly yielded: string[] = [];
  /** Deleted, but held by finalizers. */
  readonly going: string[] = [];
  /** How many objects the inventory lists afterwards. */
  remaining = 0;
  /** Whether something failed that no watch will report the end of. */
  needsRetry = false;
  /** The Deployable was paused or changed meanwhile, and the rest was left undone. */
  isInterrupted = false;

  private readonly client: KubeClient;
  private readonly account?: string;
  private readonly events: EventText[] = [];
  private readonly updates = new Map<string, Listed | undefined>();

  constructor(
    private readonly context: Context,
    private readonly opened: Opened,
    private readonly ticket: Ticket,
  ) {
    this.account = opened.isAdmin ? undefined : `system:serviceaccount:${namespaceOf(opened.key)}:${DEPLOYER}`;
    this.client = context.hub.with({ impersonate: this.account });
  }

  async run({ items, problems }: Rendering): Promise<void> {
    const { hub, store } = this.context;
    const { key, deployable } = this.opened;
    this.faults.push(...problems.map(faultOf));
    this.needsRetry = problems.some(({ reason }) => !reason.startsWith('Invalid'));

    // Listed before they are created, so that no crash leaves an object that nothing knows of.
    const manifests = items.map(({ manifest }) => manifest);
    const inventory = await addToInventory(store, key, manifests);
    const queue = new PQueue({ concurrency: CONCURRENCY });
    const groups = inDependencyOrder(items.map((item) => ({ ...item.manifest, item })));
    for (const group of groups) {
      if (group !== groups[0] && !(await this.mayGoOn())) break;
      await queue.addAll(
        group.map(
          ({ item }) =>
            () =>
              this.sync(item),
        ),
      );
    }

    // What failed may be the successor of what would be pruned.
    const wanted = new Set(items.map(({ id }) => id));
    const unwanted = this.faults.length > 0 ? [] : inventory.filter((entry) => !wanted.has(idOf(entry)));
    for (const group of inDependencyOrder(unwanted).reverse()) {
      if (!(await this.mayGoOn())) break;
      await queue.addAll(group.map((entry) => () => this.prune(entry, items.length === 0)));
    }

    const after = await editInventory(store, key, (entries) => {
      for (const [id, entry] of this.updates) {
        if (entry) entries.set(id, entry);
        else entries.delete(id);
      }
    });
    this.remaining = after.length;
    // Objects finish in any order, and a status that says the same must be the same.
    for (const list of [this.unready, this.kept, this.yielded, this.going]) list.sort();
    for (const list of [this.faults, this.broken]) list.sort((a, b) => (a.message < b.message ? -1 : 1));
    await queue.addAll(this.events.map((event) => () => recordEvent(hub, deployable, event)));
  }

  private async mayGoOn(): Promise<boolean> {
    this.isInterrupted ||= !(await reopen(this.context, this.ticket));
    return !this.isInterrupted;
  }

  private async sync(item: Item): Promise<void> {
    const name = describeObject(item.manifest);
    try {
      const {
        change,
        object,
        isForeign,
        createdNamespace,
        yielded = [],
      } = await syncObject(this.client, this.opened.key, item);
      this.updates.set(item.id, listed(object, isForeign));
      if (createdNamespace) {
        const message = `Created Namespace ${object.metadata.namespace ?? ''} for ${name}`;
        this.events.push({ reason: 'CreateNamespace', message });
      }
      if (change === 'created') this.events.push({ reason: 'CreateResource', message: `Created ${name}` });
      if (change === 'configured') this.events.push({ reason: 'UpdateResource', message: `Updated ${name}` });
      if (change === 'created' && isCrd(object)) await installCrd(this.client, object);
      this.yielded.push(...yielded.map((what) => `${name}: ${what}`));
      this.live.push(object);
      this.judge(object);
    } catch (error) {
      const problem = asProblem(error);
      // Its CRD may have gone, or come back with other versions, since the kind was looked up.
      if (hasStatus(error, 404)) await this.client.discovery.find(item.manifest, { refresh: true });
      if (problem.reason === OWNED_BY_OTHERS) this.updates.set(item.id, listed(item.manifest, true));
      const note = item.writtenAs
        ? ` (sent as ${item.manifest.apiVersion}: the hub no longer serves ${item.writtenAs})`
        : '';
      this.fail(error, item.manifest, problem.message.startsWith('create') ? 'CreateResource' : 'UpdateResource', note);
    }
  }

  private judge(object: KubeObject): void {
    const isHost = object.kind === Subscription.kind && object.apiVersion === Subscription.apiVersion;
    const packageFailure = isHost ? packageFailureIn((object as Subscription).status) : undefined;
    const { state, message = '' } = packageFailure ? { state: 'failed', message: packageFailure } : readinessOf(object);
    const text = `${describeObject(object)}: ${message}`;
    if (state === 'updating') this.unready.push(text);
    if (state === 'failed')
      this.broken.push({ cause: 'Object failed', message: text, blockedBy: describeObject(object) });
  }

  private async prune(entry: Listed, isLast: boolean): Promise<void> {
    const { key, intent } = this.opened;
    const name = describeObject(entry);
    try {
      // Read with Fleetwright's rights: a tenant's own go with its namespace, and must not hold up that deletion.
      const live = await this.context.hub.get(entry);
      const isOurs = live !== undefined && isMarkedBy(key, live);
      if (live && (isOurs ? isKept(live) || intent === 'detach' : isNamespace(live)) && !isDeleting(live)) {
        this.kept.push(name);
        if (!isLast) return;
        if (isOurs) await editMetadata(this.context.hub, live, { labels: { [SYNCED_LABEL]: null } });
      } else if (isOurs && intent !== 'detach') {
        if (!isDeleting(live) && (await this.client.delete(live, { unchanged: true })))
          this.events.push({ reason: 'DeleteResource', message: `Deleted ${name}` });
        const left = await this.context.hub.get(entry);
        if (left && left.metadata.uid === live.metadata.uid) {
          this.going.push(`${name}: waiting for ${left.metadata.finalizers?.join(', ') ?? 'its deletion'}`);
          return;
        }
      }
      this.updates.set(idOf(entry), undefined);
    } catch (error) {
      this.fail(error, entry, 'DeleteResource');
    }
  }

  private fail(error: unknown, object: KubeObject, reason: string, note = ''): void {
    const fault = { blockedBy: describeObject(object), ...faultOf(asProblem(error)) };
    fault.message += note;
    if (this.account && hasStatus(error, 403))
      fault.nextAction = `Grant that permission to ServiceAccount ${namespaceOf(this.opened.key)}/${DEPLOYER} on the hub.`;
    this.faults.push(fault);
    this.needsRetry ||= fault.cause !== OWNED_BY_OTHERS;
    if (this.opened.deployable.status?.phase !== 'Failed')
      this.events.push({ type: 'Warning', reason, message: fault.message });
  }
}
