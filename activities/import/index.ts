import { isDetaching, openCluster } from '../shared/clusters.ts';
import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import type { Blocker } from './blockers.ts';
import { releaseDeployment } from './claim.ts';
import type { ImportConfig } from './config.ts';
import { createImportContext } from './context.ts';
import type { Credential } from './credentials.ts';
import { beginDetach, forceReasonOf, type DetachPlan } from './detach-request.ts';
import { abandonWorkloads, revokeAccess } from './forced-removal.ts';
import { agentSilenceMs, orphanKeptWorks, removeKlusterlet, removeWorkloads } from './graceful-removal.ts';
import { installAgent, markImported } from './install.ts';
import { ClusterDeployment } from './kinds.ts';
import { FAMILY } from './names.ts';
import { prepareImport, type Preparation } from './prepare.ts';
import { deleteCluster, finishDetach, lockOut, takeLeftBehind, type Remains } from './release.ts';
import { reviewSigningRequests, type Review } from './signing-requests.ts';

/** A step's result, or null if it did nothing because the cluster was paused, replaced or otherwise changed. */
export type Step<Result> = Promise<Result | null>;

/** A cluster by name and UID: another of the same name is not this one. */
export interface ClusterIdentity {
  name: string;
  uid: string;
}

export interface ImportActivities {
  prepareImport: (name: string) => Promise<Preparation>;
  installAgent: (name: string, credential: Credential, generates: boolean) => Step<{ installedAt: number }>;
  reviewSigningRequests: (name: string) => Step<Review>;
  markImported: (name: string) => Step<true>;
  beginDetach: (name: string) => Step<{ plan?: DetachPlan; agentSilenceMs: number }>;
  removeWorkloads: (cluster: ClusterIdentity, windowIsOver: boolean) => Step<{ blocker?: Blocker }>;
  removeKlusterlet: (cluster: ClusterIdentity) => Step<{ blocker?: Blocker }>;
  abandonCluster: (cluster: ClusterIdentity) => Step<{ blocker?: Blocker }>;
  deleteCluster: (cluster: ClusterIdentity, ownsTeardown: boolean) => Step<{ blocker?: Blocker }>;
  takeLeftBehind: (uid: string) => Promise<string[]>;
  finishDetach: (cluster: ClusterIdentity) => Step<Remains>;
  cleanUpAfterCluster: (name: string, uid: string | undefined) => Step<{ blocker?: Blocker; remains?: Remains }>;
}

export function createImportActivities(dependencies: Dependencies, config: ImportConfig): ImportActivities {
  const context = createImportContext(dependencies, config);
  const { hub } = context;

  async function step<T>(
    name: string,
    applies: (cluster: ManagedCluster) => boolean,
    run: (cluster: ManagedCluster) => Promise<T>,
  ): Step<T> {
    const found = await openCluster(context, FAMILY, name);
    return found.state === 'open' && applies(found.cluster) ? run(found.cluster) : null;
  }
  const importStep = <T>(name: string, run: (cluster: ManagedCluster) => Promise<T>): Step<T> =>
    step(name, (cluster) => !isDetaching(cluster), run);
  const detachStep = <T>({ name, uid }: ClusterIdentity, run: (cluster: ManagedCluster) => Promise<T>): Step<T> =>
    step(name, (cluster) => isDetaching(cluster) && cluster.metadata.uid === uid, run);

  return {
    prepareImport: (name) => prepareImport(context, name),
    installAgent: (name, credential, generates) =>
      importStep(name, async (cluster) => (await installAgent(context, cluster, credential, generates)) ?? null),
    reviewSigningRequests: (name) => importStep(name, () => reviewSigningRequests(hub, name)),
    markImported: (name) => importStep(name, (cluster) => markImported(hub, cluster).then(() => true as const)),

    beginDetach: (name) =>
      step(name, isDetaching, async (cluster) => ({
        plan: await beginDetach(context, cluster),
        agentSilenceMs: agentSilenceMs(cluster),
      })),
    removeWorkloads: (identity, windowIsOver) =>
      detachStep(identity, async (cluster) => ({ blocker: await removeWorkloads(hub, cluster, windowIsOver) })),
    removeKlusterlet: (identity) =>
      detachStep(identity, async (cluster) => ({ blocker: await removeKlusterlet(hub, cluster) })),
    abandonCluster: (identity) =>
      detachStep(identity, async (cluster) => {
        const force = forceReasonOf(cluster);
        if (!force) return null;
        await orphanKeptWorks(hub, cluster);
        await lockOut(context, cluster);
        return { blocker: await abandonWorkloads(context, identity, force === 'requested') };
      }),
    deleteCluster: (identity, ownsTeardown) =>
      detachStep(identity, async (cluster) => ({ blocker: await deleteCluster(context, cluster, ownsTeardown) })),
    takeLeftBehind: (uid) => takeLeftBehind(context, uid),
    finishDetach: (identity) => detachStep(identity, (cluster) => finishDetach(context, identity, cluster)),

    /** `uid` is that of a cluster this workflow had claimed. Without one, the namespace may await a restore. */
    async cleanUpAfterCluster(name, uid) {
      if (await hub.get(ManagedCluster.named(name))) return null;
      if (Object.keys(context.clusterSelector).length === 0 || uid) {
        await releaseDeployment(hub, await hub.get(ClusterDeployment.named(name, name)));
      }
      if (!uid) return {};
      await revokeAccess(hub, name);
      const blocker = await abandonWorkloads(context, { name, uid }, false);
      return blocker ? { blocker } : { remains: await finishDetach(context, { name, uid }) };
    },
  };
}
