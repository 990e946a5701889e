import type { KubeClient } from '../../kube/client.ts';
import { Infrastructure } from '../shared/openshift.ts';
import type { ProvidersConfig } from './config.ts';
import { CORE_KEY, keyOf } from './names.ts';

export const INFRASTRUCTURE_NAME = 'cluster';

const PROVIDER_BY_PLATFORM = new Map([
  ['aws', 'aws'],
  ['gcp', 'gcp'],
  ['powervs', 'ibmcloud'],
  ['openstack', 'openstack'],
  ['baremetal', 'metal3'],
]);

export const SUPPORTED_PLATFORMS = [...PROVIDER_BY_PLATFORM.keys()];

export const platformOf = (infrastructure: Infrastructure | undefined): string =>
  infrastructure?.status?.platformStatus?.type ?? '';

export async function readPlatform(hub: KubeClient, config: ProvidersConfig): Promise<string> {
  return config.platform ?? platformOf(await hub.get(Infrastructure.named(INFRASTRUCTURE_NAME)));
}

/** The keys of the providers to install, core first. Core alone is of no use, so it comes only with another. */
export function wantedProviders(config: ProvidersConfig, platform: string): string[] {
  const ofPlatform = PROVIDER_BY_PLATFORM.get(platform.toLowerCase()) ?? [];
  const others = [
    ...config.infrastructure.concat(ofPlatform).map((name) => keyOf({ type: 'infrastructure', name })),
    ...config.bootstrap.map((name) => keyOf({ type: 'bootstrap', name })),
    ...config.controlPlane.map((name) => keyOf({ type: 'control-plane', name })),
  ];
  return others.length > 0 ? [...new Set([CORE_KEY, ...others])] : [];
}
