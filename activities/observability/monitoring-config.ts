import { isCollection, isMap, isSeq, parseDocument } from 'yaml';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { AGENT_PROGRAM } from './agent-deployment.ts';

const KEY = 'config.yaml';
const LABELS = ['prometheusK8s', 'externalLabels'];
const ALERTMANAGERS = ['prometheusK8s', 'additionalAlertmanagerConfigs'];

/** OpenShift's monitoring config without what the agent added; empty if that was all. The user's comments stay. */
export function withoutAgentSettings(text: string): string {
  const document = parseDocument(text);
  if (document.errors.length > 0) return text;
  const [labels, alertmanagers] = [LABELS, ALERTMANAGERS].map((path) => document.getIn(path));
  let changed = isMap(labels) && labels.delete('managed_cluster');
  if (isSeq(alertmanagers)) {
    const kept = alertmanagers.items.filter(
      (item) => !isMap(item) || item.getIn(['tlsConfig', 'ca', 'name']) !== 'hub-alertmanager-router-ca',
    );
    changed ||= kept.length < alertmanagers.items.length;
    alertmanagers.items = kept;
  }
  if (!changed) return text;

  for (const path of [LABELS, ALERTMANAGERS]) {
    const node = document.getIn(path);
    if (isCollection(node) && node.items.length === 0) document.deleteIn(path);
  }
  return holdsSettings(document.toJS()) ? document.toString({ lineWidth: 0 }) : '';
}

/** The agent writes out every field that it knows, with null for those that are not set. */
function holdsSettings(value: unknown): boolean {
  if (typeof value !== 'object') return value !== '';
  return value !== null && Object.values(value).some(holdsSettings);
}

/** Stops OpenShift's Prometheus from forwarding alerts to the hub, if it was the agent that made it. */
export async function revertMonitoringConfig(hub: KubeClient): Promise<void> {
  await retryOnConflict(async () => {
    const live = await hub.get(ConfigMap.named('cluster-monitoring-config', 'openshift-monitoring'));
    const { [KEY]: text, ...otherKeys } = live?.data ?? {};
    if (!text || !live?.metadata.managedFields?.some(({ manager }) => manager === AGENT_PROGRAM)) return;
    const reverted = withoutAgentSettings(text);
    if (reverted === text) return;
    if (reverted === '' && Object.keys(otherKeys).length === 0) await hub.delete(live, { unchanged: true });
    else await hub.patch(live, { data: { [KEY]: reverted } });
  });
}
