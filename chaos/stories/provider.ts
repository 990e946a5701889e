import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf } from '../../activities/providers/names.ts';
import { readRecord, type ProviderRecord } from '../../activities/providers/record.ts';
import { ClusterRole, ConfigMap } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { NAMESPACE, SANDBOX } from '../../sandbox/demo/providers-scene.ts';
import { loadSample } from '../../sandbox/demo/sample-provider.ts';
import type { Story } from '../user.ts';

const ROLE = ClusterRole.named('sandbox-manager');

/** A provider may get a release that never starts, is upgraded, loses an object, and goes back to its first release. */
export const providerStory: Story = async (user) => {
  const { seed, arena, observer } = user.round;
  const hub = arena.hub.client;
  const record = (): Promise<ProviderRecord> => readRecord(arena.fleet.dependencies, keyOf(SANDBOX));
  const load = (version: string, more?: KubeObject[]): Promise<void> =>
    user.write(`load ${version}`, () => loadSample(hub, SANDBOX, version, NAMESPACE, more));
  const moveTo = async (version: string, more?: KubeObject[]): Promise<void> => {
    await load(version, more);
    await user.until(`the provider ran ${version}`, async () => {
      const isRunning = observer.has('hub: Deployment sandbox-system/sandbox-manager', `:${version}"`);
      return isRunning && (await record()).good?.version === version;
    });
  };

  if (user.random.chance(0.5)) {
    const startOfWait = async (): Promise<string | undefined> => {
      const { waiting } = (await record()).rollout ?? {};
      return waiting?.stage === 'deployments' ? waiting.since : undefined;
    };
    await load(`v1.${seed}.1-broken`);
    await user.until('the broken release was awaited', startOfWait);
    await user.keepingStart('the wait for the provider', startOfWait, async () => {
      await sleep(1500);
      await user.write('wake the provider', () => arena.fleet.wake(`provider:${keyOf(SANDBOX)}`));
      await sleep(2500);
    });
  }
  const extra = ConfigMap.named(`extra-${seed}`, 'sandbox-system');
  await moveTo(`v1.${seed}.2`, [extra]);

  const { uid } = (await user.until('the role could be read', () => hub.get(ROLE))).metadata;
  observer.restored.add(uid);
  await user.write('delete its role', () => hub.delete({ ...ROLE, metadata: { ...ROLE.metadata, uid } }));
  await user.until('the role was back', () => hub.get(ROLE));

  await user.removing(new RegExp(`/${extra.metadata.name}$`), () => moveTo('v1.0.0'));
};
