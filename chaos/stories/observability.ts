import { MultiClusterObservability } from '../../activities/observability/kinds.ts';
import { workNameOf } from '../../activities/observability/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { SAMPLE_SETTINGS } from '../../sandbox/stand-ins/observability.ts';
import type { Story } from '../user.ts';

const USUAL_INTERVAL = SAMPLE_SETTINGS.spec.observabilityAddonSpec.interval;

/** A fleet-wide setting changes while a cluster is paused, and another cluster may opt out for a while. */
export const observabilityStory: Story = async (user) => {
  const { arena, observer } = user.round;
  const hub = arena.hub.client;
  const setInterval = (interval: number): Promise<void> =>
    user.write('set the interval', () =>
      hub.patch(MultiClusterObservability.named(SAMPLE_SETTINGS.metadata.name), {
        spec: { observabilityAddonSpec: { interval } },
      }),
    );
  const untilHas = (cluster: string, interval: number): Promise<boolean> =>
    user.until(`${cluster} had the interval ${interval}`, () =>
      observer.has(`hub: ManifestWork ${cluster}/${workNameOf(cluster)}`, `"interval":${interval}`),
    );
  const labelWest = (observability: string | null): Promise<void> =>
    user.write('label west', () =>
      hub.patch(ManagedCluster.named('west'), { metadata: { labels: { observability } } }),
    );

  const interval = 100 + Math.floor(user.random.below(900));
  await user.whilePaused('east', / east\/|\/east$/, async () => {
    await setInterval(interval);
    await untilHas('west', interval);
  });
  await user.write('resume east', () => arena.fleet.request('east', { name: 'resume' }, 'chaos'));
  await untilHas('east', interval);

  if (user.random.chance(0.5)) {
    const onTheCluster = /^west: .*(observ|metrics|mco)/;
    const forbid = observer.allowRemoval(onTheCluster);
    await user.removing(/^hub: \w+ west[-/](?!deployable-).*(observ|mco)/, () => labelWest('disabled'), false);
    await labelWest(null);
    await untilHas('west', interval);
    forbid();
  }
  await setInterval(USUAL_INTERVAL);
};
