import type { Dependencies } from '../shared/dependencies.ts';
import { contextOf, type DeployablesConfig } from './config.ts';
import { deliver, type Delivery, type DeliveryRequest } from './deliver.ts';
import type { Fault } from './faults.ts';
import type { Ticket } from './gate.ts';
import { syncHub, type HubRequest, type HubResult } from './hub-step.ts';
import { prepare, release, type Prepared } from './prepare.ts';
import { RevisionStore } from './revision.ts';

/** Each step that takes a ticket does nothing, and says so, if the Deployable has been changed or paused since. */
export interface DeployableActivities {
  prepareDeployable: (key: string) => Promise<Prepared>;
  syncHubObjects: (ticket: Ticket, request: HubRequest) => Promise<HubResult | undefined>;
  deliverWorks: (ticket: Ticket, request: DeliveryRequest) => Promise<Delivery | Fault | undefined>;
  releaseDeployable: (ticket: Ticket) => Promise<boolean>;
}

export function createDeployableActivities(
  dependencies: Dependencies,
  config: DeployablesConfig,
): DeployableActivities {
  const context = contextOf(dependencies, config);
  const revisions = new RevisionStore(context.store);
  return {
    prepareDeployable: (key) => prepare(context, revisions, key),
    syncHubObjects: (ticket, request) => syncHub(context, revisions, ticket, request),
    deliverWorks: (ticket, request) => deliver(context, revisions, ticket, request),
    releaseDeployable: (ticket) => release(context, revisions, ticket),
  };
}
