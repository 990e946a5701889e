import { stringify } from 'yaml';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { ROLLOUT_ANNOTATION } from '../../activities/deployables/names.ts';
import { lastGood, readRecord, type DeployableRecord } from '../../activities/deployables/record.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { sampleDeployment } from '../../sandbox/demo/deployables-scene.ts';
import { putDeployable } from '../../starters/operations/deployables.ts';
import { APP_NAMESPACE, OWN_NAMESPACE } from '../arena.ts';
import { Violation } from '../invariants.ts';
import type { Story, User } from '../user.ts';

const STAGES = [
  { name: 'canary', selector: { matchLabels: { env: 'canary' } } },
  { name: 'prod', selector: { matchLabels: { env: 'prod' } }, approval: true },
];

export async function deleteDeployable(user: User, name: string): Promise<void> {
  const hub = user.round.arena.hub.client;
  await user.write(`delete ${name}`, async () => {
    const live = await hub.get(Deployable.named(name, OWN_NAMESPACE));
    if (live) await hub.delete(live);
  });
}

/** A Deployable passes a canary and an approval, meets with one of three changes, and is deleted. */
export const rolloutStory: Story = async (user) => {
  const { seed, arena, observer } = user.round;
  const name = `app-${seed}`;
  const key = `${OWN_NAMESPACE}:${name}`;
  const record = (): Promise<DeployableRecord | undefined> => readRecord(arena.fleet.dependencies.store, key);
  const runs = (cluster: string, image: string): boolean =>
    observer.has(`${cluster}: Deployment ${APP_NAMESPACE}/${name}`, `"${image}"`);
  const settings = { ...ConfigMap.named(name, APP_NAMESPACE), data: { seed: String(seed) } };

  function publish(image: string, others: KubeObject[], envs = ['canary', 'prod']): Promise<void> {
    const rollout = stringify({ stages: STAGES, progressDeadline: image.includes('broken') ? '2s' : '1h' });
    const deployable = {
      ...Deployable.named(name, OWN_NAMESPACE, { annotations: { [ROLLOUT_ANNOTATION]: rollout } }),
      spec: {
        template: { apiVersion: 'v1', kind: 'List', items: [sampleDeployment(name, image), ...others] },
        placement: { clusterSelector: { matchExpressions: [{ key: 'env', operator: 'In', values: envs }] } },
      },
    };
    return user.write(`publish ${image}`, () => putDeployable(arena.hub.client, deployable));
  }

  async function rollOut(image: string, others: KubeObject[]): Promise<void> {
    await publish(image, others);
    const revision = await user.until(`${image} awaited its approval`, async () => {
      const { current, progress } = (await record()) ?? {};
      return runs('east', image) && progress?.passed.includes('canary') && current;
    });
    if (runs('west', image)) throw new Violation('converges', `${image} reached prod without an approval`);
    await user.ask(`deployable:${key}`, { name: 'approve', payload: { revision } }, async () => {
      const latest = await record();
      return latest !== undefined && (latest.progress?.approvals.prod !== undefined || lastGood(latest) === revision);
    });
    await user.until(`${image} was good`, async () => runs('west', image) && (await record())?.good.includes(revision));
  }

  await rollOut('web:1', [settings]);
  const change = user.random.pick(['break it', 'drop an object', 'deselect a cluster']);
  if (change === 'break it') {
    await publish('web:2-broken', [settings]);
    await user.until('web:2-broken was rolled back', async () => (await record())?.barred[0] && runs('east', 'web:1'));
    if (!runs('west', 'web:1')) throw new Violation('converges', 'web:2-broken reached prod');
  } else if (change === 'drop an object') {
    await user.removing(new RegExp(`: ConfigMap ${APP_NAMESPACE}/${name}$`), () => rollOut('web:2', []));
  } else {
    const startOfGrace = async (): Promise<number | undefined> => (await record())?.removals.pending.west?.since;
    await user.keepingStart('the removal grace', startOfGrace, () =>
      user.removing(new RegExp(`^(west: |hub: ManifestWork west/).*\\b${name}\\b`), () =>
        publish('web:1', [settings], ['canary']),
      ),
    );
  }
  await user.removing(new RegExp(`\\b${name}\\b`), () => deleteDeployable(user, name));
};
