export { importCluster } from './import.ts';
export { electLeader } from './leader.ts';
export { deliverDeployable } from './deployables.ts';
