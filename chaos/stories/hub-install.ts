import { OPT_OUT_ANNOTATION } from '../../activities/hub-install/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import type { Story } from '../user.ts';

const EAST = ManagedCluster.named('east');
const WORKS = /^hub: ManifestWork east\/east-hoh-/;

/** A hub's settings change, and it may be let go and taken on again, which must remove nothing from the cluster. */
export const hubInstallStory: Story = async (user) => {
  const { seed, arena, observer } = user.round;
  const hub = arena.hub.client;
  const annotate = (mch: string | null): Promise<void> =>
    user.write('set the MultiClusterHub', () => hub.patch(EAST, { metadata: { annotations: { mch } } }));
  const isOptedOut = async (): Promise<boolean> =>
    OPT_OUT_ANNOTATION in ((await hub.read(EAST)).metadata.annotations ?? {});

  const pool = `pool-${seed}`;
  await annotate(JSON.stringify({ spec: { nodeSelector: { pool } } }));
  await user.until(`the hub was in ${pool}`, () =>
    observer.named(/^east: MultiClusterHub/).some((name) => observer.has(name, `"${pool}"`)),
  );
  if (user.random.chance(0.5)) {
    await user.removing(WORKS, () => user.ask('hub-install:east', { name: 'detach' }, isOptedOut), false);
    await user.write('opt in again', () => arena.fleet.request('hub-install:east', { name: 'resume' }, 'chaos'));
  }
  await annotate(null);
};
