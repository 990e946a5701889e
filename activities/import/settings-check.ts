import type { Dependencies } from '../shared/dependencies.ts';
import { ManagedCluster } from '../shared/ocm.ts';
import type { ImportConfig } from './config.ts';
import { createImportContext } from './context.ts';
import { hubAddressFor } from './hub-address.ts';

/** Resolves the fleet-wide inputs as an import would, with a namespace that every hub has in place of a cluster's. */
export async function checkImportSettings(dependencies: Dependencies, config: ImportConfig): Promise<string> {
  const context = createImportContext(dependencies, config);
  if (!(await context.generatesManifests())) return "the hub's own controller makes the manifests";
  const [{ server }] = await Promise.all([
    hubAddressFor(context, await context.hubIdentity(), ManagedCluster.named('kube-public')),
    context.pullCredentials(),
  ]);
  return `agents will reach the hub at ${server}, and run ${config.images.operator}`;
}
