import type { Dependencies } from '../shared/dependencies.ts';
import type { CertificateDates } from './client-certificate.ts';
import type { ObservabilityConfig } from './config.ts';
import { createContext } from './context.ts';
import {
  publishInputs,
  removeGlobalObjects,
  sweepLegacyRoles,
  type GlobalRemoval,
  type GlobalVerdict,
} from './global.ts';
import { placeHubAgent, renewHubCertificate, renewInstalledHubCertificate, type HubPlacement } from './hub-agent.ts';
import { removeHubAgent, type HubRemoval } from './hub-teardown.ts';
import { placeAddon, type Placement } from './place.ts';
import {
  releaseAgentFinalizer,
  removeAddon,
  withdrawAddon,
  type Lingering,
  type Remainder,
  type Withdrawal,
} from './remove.ts';

/** A step returns null if it did nothing, because what called for it no longer holds. */
export interface ObservabilityActivities {
  publishObservabilityInputs: () => Promise<GlobalVerdict>;
  sweepLegacyRoles: () => Promise<void>;
  removeGlobalObjects: () => Promise<GlobalRemoval | null>;

  placeAddon: (cluster: string, mayCreateWork: boolean) => Promise<Placement>;
  withdrawAddon: (cluster: string) => Promise<Withdrawal | null>;
  releaseAgentFinalizer: (cluster: string) => Promise<{ held?: Lingering } | null>;
  removeAddon: (cluster: string) => Promise<Remainder | null>;

  placeHubAgent: () => Promise<HubPlacement>;
  renewHubCertificate: () => Promise<CertificateDates | null>;
  renewInstalledHubCertificate: () => Promise<CertificateDates | null>;
  removeHubAgent: () => Promise<HubRemoval | null>;
}

export function createObservabilityActivities(
  dependencies: Dependencies,
  config: ObservabilityConfig,
): ObservabilityActivities {
  const context = createContext(dependencies, config);
  return {
    publishObservabilityInputs: () => publishInputs(context),
    sweepLegacyRoles: () => sweepLegacyRoles(context),
    removeGlobalObjects: () => removeGlobalObjects(context),

    placeAddon: (cluster, mayCreateWork) => placeAddon(context, cluster, mayCreateWork),
    withdrawAddon: (cluster) => withdrawAddon(context, cluster),
    releaseAgentFinalizer: (cluster) => releaseAgentFinalizer(context, cluster),
    removeAddon: (cluster) => removeAddon(context, cluster),

    placeHubAgent: () => placeHubAgent(context),
    renewHubCertificate: () => renewHubCertificate(context),
    renewInstalledHubCertificate: () => renewInstalledHubCertificate(context),
    removeHubAgent: () => removeHubAgent(context),
  };
}
