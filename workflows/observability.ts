import type * as names from '../activities/observability/names.ts';
import type { Status, WorkflowInput } from './contract.ts';
import { reconcile } from './loop.ts';
import { serveCluster, type ClusterMemory } from './observability/cluster.ts';
import { serveFleet } from './observability/global.ts';
import { serveHub } from './observability/hub.ts';

const GLOBAL_KEY: typeof names.GLOBAL_KEY = '_global';
const HUB_KEY: typeof names.HUB_KEY = '_hub';

/** The observability add-on: for one cluster, for the hub itself, or what they all share. */
export function placeObservability(input: WorkflowInput<ClusterMemory>): Promise<Status> {
  return reconcile(input, (key, memory: ClusterMemory) => {
    if (key === GLOBAL_KEY) return serveFleet();
    return key === HUB_KEY ? serveHub() : serveCluster(key, memory);
  });
}
