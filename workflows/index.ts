export { importCluster } from './import.ts';
export { electLeader } from './leader.ts';
export { rollOutProvider } from './providers.ts';
