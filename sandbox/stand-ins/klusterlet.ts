import { Klusterlet } from '../../activities/import/kinds.ts';
import { BOOTSTRAP_SECRET } from '../../activities/import/names.ts';
import { KubeClient } from '../../kube/client.ts';
import { editMetadata } from '../../kube/edit.ts';
import { Namespace, Secret, secretText } from '../../kube/kinds.ts';
import { isDeleting } from '../../kube/objects.ts';
import type { Endpoint } from '../../kube/transport.ts';
import type { SandboxCluster } from '../cluster.ts';
import { control, pause } from './controller.ts';
import { bootstrapEndpoint, heartbeat, requestIdentity } from './registration-agent.ts';
import { WorkAgent } from './work-agent.ts';

const OPERATOR_FINALIZER = 'operator.open-cluster-management.io/klusterlet-cleanup';
const RETRY_MS = 200;

/**
 * A stand-in for the klusterlet operator and the agents that it would start. It does nothing until a Klusterlet object
 * is on its cluster, and then knows of the hub only what the bootstrap Secret there tells it.
 */
export class KlusterletStandIn {
  /** What the agent uses on the hub, once it has joined. */
  identity?: Endpoint;

  private readonly workAgent: WorkAgent;
  private running?: AbortController;

  constructor(private readonly cluster: SandboxCluster) {
    this.workAgent = new WorkAgent(cluster.client);
  }

  start(): this {
    if (this.running) return this;
    const { signal } = (this.running = new AbortController());
    let agent: AbortController | undefined;
    control(this.cluster.client, Klusterlet, { signal }, async (klusterlet, isGone) => {
      if (isGone || isDeleting(klusterlet)) {
        agent?.abort();
        agent = undefined;
        if (!isGone) await this.uninstall(klusterlet);
      } else if (!agent) {
        await editMetadata(this.cluster.client, klusterlet, { addFinalizers: [OPERATOR_FINALIZER] });
        agent = new AbortController();
        void this.runAgent(klusterlet, AbortSignal.any([signal, agent.signal]));
      }
      return undefined;
    });
    return this;
  }

  /** As if the cluster had lost its network. It keeps its identity and what it knows of its works. */
  stop(): void {
    this.running?.abort();
    this.running = undefined;
  }

  private async uninstall(klusterlet: Klusterlet): Promise<void> {
    const { client } = this.cluster;
    this.identity = undefined;
    this.workAgent.forget();
    const namespace = await client.get(Namespace.named(klusterlet.spec?.namespace ?? ''));
    if (namespace) await client.delete(namespace);
    await editMetadata(client, klusterlet, { removeFinalizers: [OPERATOR_FINALIZER] });
  }

  private async runAgent(
    { spec: { clusterName = '', namespace = '' } = {} }: Klusterlet,
    signal: AbortSignal,
  ): Promise<void> {
    const { client, endpoint } = this.cluster;
    let hub: KubeClient | undefined;
    let isWorking = false;
    for (let delayMs = 0; await pause(delayMs, signal);) {
      try {
        if (!this.identity) {
          const kubeconfig =
            secretText(await client.get(Secret.named(BOOTSTRAP_SECRET, namespace)), 'kubeconfig') ?? '';
          this.identity = await requestIdentity(bootstrapEndpoint(kubeconfig, endpoint), clusterName, signal);
        }
        hub ??= KubeClient.connect(this.identity);
        const { gitVersion } = await client.request<{ gitVersion: string }>({
          method: 'GET',
          path: '/version',
          action: 'read the version',
        });
        delayMs = await heartbeat(hub, clusterName, gitVersion);
        if (!isWorking) this.workAgent.run(hub, clusterName, signal);
        isWorking = true;
      } catch {
        delayMs = RETRY_MS;
      }
    }
    await hub?.close();
  }
}
