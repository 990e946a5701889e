import { setTimeout as sleep } from 'node:timers/promises';
import { Klusterlet } from '../../activities/import/kinds.ts';
import { IMPORT_CONDITION } from '../../activities/import/progress.ts';
import { workNameOf } from '../../activities/observability/names.ts';
import { ManagedCluster, ManifestWork, POSTPONE_DELETE_ANNOTATION } from '../../activities/shared/ocm.ts';
import { detachOf } from '../../activities/shared/requests.ts';
import { isTrue } from '../../kube/conditions.ts';
import { ignoring } from '../../kube/errors.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { registerCluster } from '../../starters/operations/register-cluster.ts';
import type { Story } from '../user.ts';

/** The stand-in for OCM's hub controller makes this role for each cluster, and never removes it. */
export const STAND_IN_LEFTOVER = /^hub: ClusterRole open-cluster-management:managedcluster:guest-/;

/** A cluster is imported, gets the observability add-on, and is detached through a postpone-delete window. */
export const guestStory: Story = async (user) => {
  const { seed, arena, observer, secrets } = user.round;
  const hub = arena.hub.client;
  const name = `guest-${seed}`;
  const token = `planted-token-of-${name}`;
  const kubeconfig = renderKubeconfig({ ...arena.guestProxy.endpoint, token });
  const read = (): Promise<ManagedCluster | undefined> => hub.get(ManagedCluster.named(name));
  secrets.push(token);

  await user.removing(new RegExp(`^hub: Secret ${name}/auto-import-secret$`), async () => {
    await user.write(`import ${name}`, () => registerCluster(hub, { name, kubeconfig, labels: { vendor: 'Other' } }));
    await user.until(`${name} was imported`, async () => isTrue(await read(), IMPORT_CONDITION));
  });
  await user.until(`${name} had the add-on`, () => observer.has(`hub: ManifestWork ${name}/${workNameOf(name)}`));
  const postponed = {
    ...ManifestWork.named('slow', name, { annotations: { [POSTPONE_DELETE_ANNOTATION]: '' } }),
    spec: { workload: { manifests: [ConfigMap.named('slow', 'default')] } },
  };
  await user.write('add a work', () => ignoring([409], hub.create(postponed)));

  const request = { name: 'detach', payload: { force: user.random.chance(0.2) } } as const;
  const startOfDetach = async (): Promise<string | undefined> => detachOf((await read())?.metadata.annotations)?.at;
  const itsObjects = new RegExp(`^(?!${STAND_IN_LEFTOVER.source.slice(1)})hub: .*\\b${name}\\b`);
  await user.keepingStart(`the detach of ${name}`, startOfDetach, () =>
    user.removing(itsObjects, async () => {
      await user.ask(`import:${name}`, request, async () => (await startOfDetach()) !== undefined || !(await read()));
      await sleep(1500);
      await arena.fleet.request(name, request, 'someone impatient').catch(() => undefined);
    }),
  );
  await user.until('the klusterlet was gone', async () => {
    const [klusterlet] = await arena.guest.client.list(Klusterlet);
    // A forced detach leaves it, and tells the user to delete it.
    if (klusterlet && request.payload.force) await arena.guest.client.delete(klusterlet);
    return !klusterlet;
  });
};
