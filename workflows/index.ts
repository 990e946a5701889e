export { importCluster } from './import.ts';
export { electLeader } from './leader.ts';
export { installHub } from './hub-install.ts';
export { placeObservability } from './observability.ts';
export { rollOutProvider } from './providers.ts';
export { deliverDeployable } from './deployables.ts';
