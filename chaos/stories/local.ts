import { setTimeout as sleep } from 'node:timers/promises';
import { Deployable } from '../../activities/deployables/kinds.ts';
import { IS_LOCAL } from '../../activities/deployables/names.ts';
import { PAUSED_ANNOTATION } from '../../activities/shared/requests.ts';
import { ConfigMap, Secret } from '../../kube/kinds.ts';
import { toBase64 } from '../../kube/objects.ts';
import { putDeployable } from '../../starters/operations/deployables.ts';
import { APP_NAMESPACE, OWN_NAMESPACE } from '../arena.ts';
import { FOREIGN } from '../observer.ts';
import { takeAway } from '../restore.ts';
import type { Story } from '../user.ts';
import { deleteDeployable } from './rollout.ts';

/** A Deployable that holds a secret and collides with someone's object is paused, drifts, and may be lost and restored. */
export const localStory: Story = async (user) => {
  const { seed, arena, observer, secrets } = user.round;
  const hub = arena.hub.client;
  const name = `tools-${seed}`;
  const id = `deployable:${OWN_NAMESPACE}:${name}`;
  const password = `planted-password-of-${name}`;
  secrets.push(password);
  const settings = { ...ConfigMap.named(name, APP_NAMESPACE), data: { mode: 'as-published' } };
  const items = [
    settings,
    { ...Secret.named(name, APP_NAMESPACE), data: { password: toBase64(password) } },
    { ...FOREIGN, data: { owner: name } },
  ];
  const deployable = {
    ...Deployable.named(name, OWN_NAMESPACE, { annotations: { [IS_LOCAL]: 'true' } }),
    spec: { template: { apiVersion: 'v1', kind: 'List', items }, placement: { clusters: [{ name: 'west' }] } },
  };
  const publish = (): Promise<void> => user.write(`publish ${name}`, () => putDeployable(hub, deployable));
  const isInPlace = (): boolean =>
    ['hub', 'west'].every((cluster) => observer.has(`${cluster}: ConfigMap ${APP_NAMESPACE}/${name}`, 'as-published'));
  const isPaused = async (): Promise<boolean> =>
    PAUSED_ANNOTATION in ((await hub.read(deployable)).metadata.annotations ?? {});

  await publish();
  await user.until(`${name} was in place`, isInPlace);
  await user.ask(id, { name: 'pause' }, isPaused);
  await user.whilePaused(id, new RegExp(`(?<!events.*)\\b${name}\\b`), () =>
    user.write('edit its ConfigMap', () => hub.patch(settings, { data: { mode: 'drifted' } })),
  );
  if (user.random.chance(0.5)) {
    await user.write(`lose ${name}`, () => takeAway(hub, observer, deployable));
    await sleep(user.random.below(3000));
    await publish();
  } else {
    await user.ask(id, { name: 'resume' }, async () => !(await isPaused()));
  }
  await user.until(`the drift in ${name} was repaired`, isInPlace);
  await user.removing(new RegExp(`\\b${name}\\b`), () => deleteDeployable(user, name));
};
