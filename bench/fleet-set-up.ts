import { setTimeout as sleep } from 'node:timers/promises';
import { DEPLOYABLE_CRD } from '../activities/deployables/kinds.ts';
import { KlusterletConfig } from '../activities/import/kinds.ts';
import { CORE, DEFAULT_NAMESPACE } from '../activities/providers/names.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import type { KubeClient } from '../kube/client.ts';
import { minimalCrd } from '../kube/crd.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import type { StringMap } from '../kube/objects.ts';
import { administratorToken } from '../sandbox/accounts.ts';
import type { SandboxCluster } from '../sandbox/cluster.ts';
import { loadSample } from '../sandbox/demo/sample-provider.ts';
import { startDryRunProxy } from '../sandbox/dry-run-proxy.ts';
import { HUB_CRDS } from '../sandbox/hub-crds.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { standInForDeployments } from '../sandbox/stand-ins/deployments.ts';
import { OBSERVABILITY_CRDS } from '../sandbox/stand-ins/observability.ts';
import { leaseOf } from '../sandbox/stand-ins/registration-hub.ts';
import { addInstalledCluster } from './import.ts';
import { addHub } from './measure.ts';
import { supplyInputs } from './observability.ts';

const LEASE_MS = 60_000;
const LEASES_PER_STATUS_UPDATE = 10;
/** No agent answers here, and no deadline should fire in the middle of a measurement. */
const NEVER = '7d';

export interface FleetHub {
  hub: SandboxCluster;
  /** Enables all five families. */
  config: object;
  /** An administrator's, for REST. */
  token: string;
  addCluster: (name: string, index: number) => Promise<void>;
}

/** Three in five run OpenShift, and one in ten is to become a hub. */
function labelsOf(index: number): StringMap {
  const openShift = { vendor: 'OpenShift', openshiftVersion: `4.${14 + (index % 7)}.0` };
  const own = { region: `region-${index % 13}`, ...(index % 10 === 0 && { role: 'hub' }) };
  return { ...(index % 5 < 3 ? openShift : { vendor: 'Other' }), ...own };
}

export async function prepareFleetHub(sandbox: Sandbox, latencyMs: number): Promise<FleetHub> {
  const [hub, spoke] = await Promise.all([
    addHub(sandbox, [...HUB_CRDS, ...OBSERVABILITY_CRDS, DEPLOYABLE_CRD, minimalCrd(KlusterletConfig)]),
    sandbox.addCluster('spoke', { controllers: false }),
  ]);
  const { client } = hub;
  const proxy = await startDryRunProxy(spoke, latencyMs);
  const standIn = new AbortController();
  sandbox.own(proxy.stop);
  sandbox.own(() => standIn.abort());
  standInForDeployments(client, standIn.signal);
  await supplyInputs(hub);
  for (const provider of [CORE, { type: 'infrastructure', name: 'sandbox' } as const])
    await loadSample(client, provider, 'v1.0.0', DEFAULT_NAMESPACE);

  const kubeconfig = renderKubeconfig(proxy.endpoint);
  return {
    hub,
    config: {
      import: { hubUrl: hub.endpoint.server, joinTimeout: NEVER },
      hubInstall: {
        clusterSelector: { matchLabels: { role: 'hub' } },
        channel: 'release-2.14',
        timeouts: { operator: NEVER },
      },
      observability: { agentTimeout: NEVER },
      providers: { infrastructure: ['sandbox'] },
      deployables: {},
    },
    token: await administratorToken(client),
    async addCluster(name, index) {
      await addInstalledCluster(hub, { name, kubeconfig, labels: labelsOf(index) });
      await client.create(leaseOf(name));
    },
  };
}

/** What agents do on a quiet day: each renews its lease once a minute, and now and then reports its capacity. */
export async function sendHeartbeats(hub: KubeClient, names: string[], durationMs: number): Promise<void> {
  const startedAt = Date.now();
  for (let beat = 0; Date.now() - startedAt < durationMs; beat++) {
    await sleep(Math.max(0, startedAt + (beat * LEASE_MS) / names.length - Date.now()));
    const name = names[beat % names.length] ?? '';
    await hub.patch(leaseOf(name), { spec: { renewTime: new Date().toISOString().replace('Z', '000Z') } });
    if ((beat + Math.floor(beat / names.length)) % LEASES_PER_STATUS_UPDATE !== 0) continue;
    const status = { allocatable: { memory: `${beat + 1}Mi` } };
    await hub.patch(ManagedCluster.named(name), { status }, { subresource: 'status' });
  }
}
