import { hashOf, type KubeObject } from '../../kube/objects.ts';
import { objectKey, type WatchHandlers } from '../../kube/watch.ts';
import type { WriteLog } from '../../kube/write-log.ts';
import { RecheckOrder, type Recheck } from './recheck-order.ts';
import { EVERY_WORKFLOW, type Trigger } from './trigger.ts';

interface Seen {
  digest: string;
  owned: string[];
  concerned: string[] | typeof EVERY_WORKFLOW;
}

/** Turns one family's watch events into the keys of the workflows to wake, and knows which workflows should exist. */
export class Router {
  /** How many objects call for each workflow. */
  private readonly owners = new Map<string, number>();
  /** Workflows that nothing calls for any more, but that may still be cleaning up. */
  private readonly lingering = new Set<string>();
  private firstListing: RecheckOrder | undefined = new RecheckOrder();

  constructor(
    private readonly writeLog: WriteLog,
    private readonly onWake: (key: string) => void,
  ) {}

  isWanted(key: string): boolean {
    return this.owners.has(key);
  }

  want(key: string): void {
    this.owners.set(key, (this.owners.get(key) ?? 0) + 1);
    this.lingering.delete(key);
  }

  noteRunning(key: string): void {
    if (!this.isWanted(key)) this.lingering.add(key);
  }

  noteClosed(key: string): void {
    this.lingering.delete(key);
  }

  wake(key: string): void {
    if (this.isWanted(key) || this.lingering.has(key)) this.onWake(key);
  }

  /** Ends the first listing, whose objects woke nobody, and returns every workflow. */
  finishListing(): Recheck[] {
    const rechecks = this.firstListing?.rank(this.allKeys()) ?? [];
    this.firstListing = undefined;
    return rechecks;
  }

  handlersFor(trigger: Trigger): WatchHandlers<KubeObject> {
    const seen = new Map<string, Seen>();
    return {
      changed: (object, listed) => {
        trigger.observe?.(object, false);
        const before = seen.get(objectKey(object));
        const owned = trigger.owns?.(object) ?? [];
        const concerned = trigger.concerns?.(object) ?? [];
        const isTracked = trigger.tracksAll === true || owned.length > 0 || concerned.length > 0;
        if (!before && !isTracked) return;

        const digest =
          trigger.inputs && !(listed && trigger.listsMetadataOnly)
            ? hashOf([object.metadata.uid, trigger.inputs(object)])
            : (object.metadata.resourceVersion ?? '');
        const after = { digest, owned, concerned };
        if (isTracked) seen.set(objectKey(object), after);
        else seen.delete(objectKey(object));
        const ownersChanged = (before?.owned ?? []).join() !== owned.join();
        if (ownersChanged) this.changeOwners(before?.owned ?? [], owned);
        if (before?.digest === digest && !ownersChanged) return;

        const former = before && trigger.forgetsFormerUsers ? { ...before, concerned: [] } : before;
        if (listed && this.firstListing) this.noteListed(after, object);
        else if (listed || ownersChanged || trigger.wakesOnOwnWrites) this.wakeAll(former, after);
        else void this.writeLog.wrote(object).then((isEcho) => isEcho || this.wakeAll(former, after));
      },
      deleted: (object) => {
        trigger.observe?.(object, true);
        const before = seen.get(objectKey(object));
        seen.delete(objectKey(object));
        this.changeOwners(before?.owned ?? [], []);
        this.wakeAll(before, { owned: [], concerned: trigger.concerns?.(object) ?? [] });
      },
    };
  }

  private allKeys(): string[] {
    return [...this.owners.keys(), ...this.lingering];
  }

  private changeOwners(before: string[], after: string[]): void {
    for (const key of after) this.want(key);
    for (const key of before) {
      const count = (this.owners.get(key) ?? 1) - 1;
      if (count > 0) this.owners.set(key, count);
      else if (this.owners.delete(key)) this.lingering.add(key);
    }
  }

  private noteListed({ owned, concerned }: Seen, object: KubeObject): void {
    for (const key of concerned === EVERY_WORKFLOW ? owned : [...owned, ...concerned])
      this.firstListing?.note(key, object);
  }

  private wakeAll(...states: (Omit<Seen, 'digest'> | undefined)[]): true {
    const keys = states.flatMap((state) =>
      !state ? [] : state.concerned === EVERY_WORKFLOW ? this.allKeys() : [...state.owned, ...state.concerned],
    );
    for (const key of new Set(keys)) this.wake(key);
    return true;
  }
}
