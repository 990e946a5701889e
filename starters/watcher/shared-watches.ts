import type { KubeClient } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Watch, type WatchHandlers, type WatchOptions } from '../../kube/watch.ts';
import type { Logger } from '../../workers/log.ts';
import { trackWatch } from '../../workers/metrics.ts';
import type { Trigger } from './trigger.ts';

export interface Subscription {
  trigger: Trigger;
  handlers: WatchHandlers<KubeObject>;
}

function optionsOf(trigger: Trigger): Omit<WatchOptions, 'signal'> {
  const { namespace, labelSelector, fieldSelector, metadataOnly, listsMetadataOnly } = trigger;
  return { namespace, labelSelector, fieldSelector, metadataOnly, listsMetadataOnly };
}

function collectionOf(trigger: Trigger): string {
  return JSON.stringify([trigger.kind.apiVersion, trigger.kind.kind, optionsOf(trigger)]);
}

/**
 * Opens one watch per collection, however many triggers read it. Resolves when each has listed or failed once: one
 * that is refused must not hold up the others, and its objects wake their workflows whenever they do arrive.
 */
export async function openWatches(
  hub: KubeClient,
  subscriptions: Subscription[],
  signal: AbortSignal,
  log: Logger,
): Promise<void> {
  const collections = new Map<string, Subscription[]>();
  for (const subscription of subscriptions) {
    const collection = collectionOf(subscription.trigger);
    collections.set(collection, [...(collections.get(collection) ?? []), subscription]);
  }

  const open = (members: Subscription[], onFirstResult: () => void): void => {
    const { trigger } = members[0] as Subscription;
    const { kind } = trigger;
    const tellAll = (tell: (handlers: WatchHandlers<KubeObject>) => void): void => {
      for (const { handlers } of members) {
        try {
          tell(handlers);
        } catch (error) {
          log.error({ kind: kind.kind, error }, 'an object could not be routed to its workflows');
        }
      }
    };
    const watch = new Watch(
      hub,
      kind,
      { ...optionsOf(trigger), signal },
      {
        changed: (object, listed) => {
          tellAll((handlers) => {
            handlers.changed(object, listed);
          });
        },
        deleted: (object) => {
          tellAll((handlers) => {
            handlers.deleted(object);
          });
        },
        failed(error) {
          log.warn({ kind: kind.kind, error }, 'watch failed; retrying');
          onFirstResult();
        },
      },
    );
    trackWatch(kind.kind, () => watch.lastHeardAt, signal);
    void watch.synced.then(onFirstResult);
  };
  await Promise.all(
    [...collections.values()].map(
      (members) =>
        new Promise<void>((resolve) => {
          open(members, resolve);
        }),
    ),
  );
}
