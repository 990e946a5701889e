import type { KubeClient } from '../../kube/client.ts';
import { ConfigMap, Secret } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { IngressController, Route, Service, type MultiClusterObservability } from './kinds.ts';
import { HUB_NAMESPACE, THANOS_SERVICE } from './names.ts';
import { missing, readCertificate } from './required.ts';
import { isSwitchedOn } from './settings.ts';

const RECEIVE_PATH = '/api/metrics/v1/default/api/v1/receive';
const RECEIVE_ROUTE = 'observatorium-api';
const CA_MISSING = 'Alertmanager CA missing';

export const INGRESS_NAMESPACE = 'openshift-ingress';
export const DEFAULT_INGRESS = IngressController.named('default', 'openshift-ingress-operator');

/** Where agents send metrics and alerts. */
export interface HubInfo {
  metricsUrl: string;
  alertmanagerHost: string;
  alertmanagerCa: string;
}

const hasIngress = async (hub: KubeClient): Promise<boolean> =>
  (await hub.discovery.find(IngressController, { refresh: true })) !== undefined;

/** Undefined on a hub that has neither the Route nor OpenShift's ingress. */
export async function publicHostOf(hub: KubeClient, route: string): Promise<string | undefined> {
  const host = (await hub.get(Route.named(route, HUB_NAMESPACE)))?.spec?.host;
  if (host) return host;
  if (!(await hasIngress(hub))) return undefined;
  const ingress = await hub.get(DEFAULT_INGRESS);
  if (ingress?.status?.domain) return `${route}-${HUB_NAMESPACE}.${ingress.status.domain}`;
  throw missing('Hub address unknown', DEFAULT_INGRESS, ingress && 'status.domain');
}

/** Undefined if the settings name no address of their own. */
export function customMetricsUrl(settings: MultiClusterObservability): string | undefined {
  const given = settings.spec?.advanced?.customObservabilityHubURL?.trim();
  if (!given) return undefined;
  const url = URL.parse(given.includes('://') ? given : `https://${given}`);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Problem('Invalid settings', 'spec.advanced.customObservabilityHubURL must be an http or https URL', {
      blockedBy: describeObject(settings),
      nextAction: 'Correct or remove the field.',
    });
  }
  const path = url.pathname.replace(/(?<!\/)\/+$/, '');
  url.pathname = path.endsWith(RECEIVE_PATH) ? path : path + RECEIVE_PATH;
  return url.href;
}

async function routerCa(hub: KubeClient): Promise<string> {
  const own = await Promise.all(
    ['ca', 'cert'].map((part) => hub.get(Secret.named(`alertmanager-byo-${part}`, HUB_NAMESPACE))),
  );
  if (own.every(Boolean)) return readCertificate(hub, CA_MISSING, 'alertmanager-byo-ca', HUB_NAMESPACE);
  const name = (await hub.get(DEFAULT_INGRESS))?.spec?.defaultCertificate?.name || 'router-certs-default';
  return readCertificate(hub, CA_MISSING, name, INGRESS_NAMESPACE);
}

async function serviceCa(hub: KubeClient): Promise<string> {
  const reference = ConfigMap.named('alertmanager-ca-bundle', HUB_NAMESPACE);
  const bundle = await hub.get(reference);
  const ca = bundle?.data?.['service-ca.crt'];
  if (ca) return ca;
  throw missing(CA_MISSING, reference, bundle && 'key service-ca.crt');
}

export async function readHubInfo(hub: KubeClient, settings: MultiClusterObservability): Promise<HubInfo> {
  const isExposed = await hasIngress(hub);
  const hostOf = async (route: string, service: string, port: number): Promise<string> =>
    (isExposed ? await publicHostOf(hub, route) : undefined) ?? `${service}.${HUB_NAMESPACE}.svc.cluster.local:${port}`;
  return {
    metricsUrl:
      customMetricsUrl(settings) ?? `https://${await hostOf(RECEIVE_ROUTE, THANOS_SERVICE, 8080)}${RECEIVE_PATH}`,
    alertmanagerHost: isSwitchedOn(settings, 'mco-disable-alerting')
      ? ''
      : await hostOf('alertmanager', 'alertmanager', 9095),
    alertmanagerCa: await (isExposed ? routerCa(hub) : serviceCa(hub)),
  };
}

/** Fails if nothing stands at the address that agents are given. An address of the user's own is taken on trust. */
export async function checkThanos(hub: KubeClient, settings: MultiClusterObservability): Promise<void> {
  if (settings.spec?.advanced?.customObservabilityHubURL) return;
  const service = Service.named(THANOS_SERVICE, HUB_NAMESPACE);
  if ((await hub.get(service)) ?? (await hub.get(Route.named(RECEIVE_ROUTE, HUB_NAMESPACE)))) return;
  throw new Problem('Thanos missing', `${describeObject(service)} does not exist, so nothing receives the metrics`, {
    blockedBy: describeObject(service),
    nextAction: 'Fleetwright does not supply Thanos. Install it, or set spec.advanced.customObservabilityHubURL.',
  });
}
