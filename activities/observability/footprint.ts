import type { KubeClient } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ManifestWork } from '../shared/ocm.ts';
import { ObservabilityAddon } from './kinds.ts';
import { AGENT_RESOURCE_NAME, workNameOf } from './names.ts';
import { OWNED_SELECTOR } from './ownership.ts';
import { readRegistration, type Registration } from './registration.ts';

/** All that the add-on has on the hub for one cluster. */
export interface Footprint extends Registration {
  resource?: ObservabilityAddon;
  work?: ManifestWork;
  /** Owned works of any other name. */
  strays: ManifestWork[];
}

export async function readFootprint(hub: KubeClient, namespace: string): Promise<Footprint> {
  const [registration, resource, works] = await Promise.all([
    readRegistration(hub, namespace),
    hub.get(ObservabilityAddon.named(AGENT_RESOURCE_NAME, namespace)),
    hub.list(ManifestWork, { namespace, labelSelector: OWNED_SELECTOR }),
  ]);
  const work = works.find(({ metadata }) => metadata.name === workNameOf(namespace));
  return { ...registration, resource, work, strays: works.filter((other) => other !== work) };
}

export function objectsOf({
  work,
  strays,
  resource,
  addOn,
  reportingBinding,
  settingsBinding,
}: Footprint): KubeObject[] {
  return [work, ...strays, resource, addOn, reportingBinding, settingsBinding].filter((object) => object !== undefined);
}

export function narrowed(footprint: Footprint, counts: (object: KubeObject) => boolean): Footprint {
  const kept = <T extends KubeObject>(object: T | undefined): T | undefined =>
    object && counts(object) ? object : undefined;
  return {
    work: kept(footprint.work),
    strays: footprint.strays.filter(counts),
    resource: kept(footprint.resource),
    addOn: kept(footprint.addOn),
    reportingBinding: kept(footprint.reportingBinding),
    settingsBinding: kept(footprint.settingsBinding),
  };
}
