export { importCluster } from './import.ts';
export { electLeader } from './leader.ts';
export { placeObservability } from './observability.ts';
