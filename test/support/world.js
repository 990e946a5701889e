import { setMaxListeners } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AVAILABLE, HUB_ACCEPTED, JOINED, ManagedCluster } from '../../activities/shared/ocm.ts';
import { KubeClient } from '../../kube/client.ts';
import { isTrue } from '../../kube/conditions.ts';
import { editMetadata } from '../../kube/edit.ts';
import { ClusterRole, ClusterRoleBinding, ServiceAccount } from '../../kube/kinds.ts';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { accountSubject, grant, requestToken } from '../../kube/rbac.ts';
import { auditedRequests, isWrite } from '../../sandbox/audit.ts';
import { HUB_CRDS } from '../../sandbox/hub-crds.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { control } from '../../sandbox/stand-ins/controller.ts';
import { heartbeat } from '../../sandbox/stand-ins/registration-agent.ts';
import { standInForRegistrationHub } from '../../sandbox/stand-ins/registration-hub.ts';
import { WorkAgent } from '../../sandbox/stand-ins/work-agent.ts';
import { withUpstreamCrds } from '../../sandbox/upstream.ts';
import { listAll, statusOf } from '../../starters/operations/statuses.ts';
import { connectTemporal } from '../../starters/temporal/connection.ts';
import { eventually } from './eventually.js';
import { fleetwright, launch, logged } from './fleetwright.js';

/** The real CRDs in `test:upstream` and `test:interop`, and the given minimal ones otherwise. */
export const crdsForThisRun = (crds) => (globalThis.USES_UPSTREAM_CRDS ? withUpstreamCrds(crds) : crds);

/** The summary that the Web UI shows for a history event, as JSON. */
export const summaryOf = (event) => String(Buffer.from(event.userMetadata.summary.data));

/** A real hub, Temporal and managed clusters for one test file. Fleetwright runs against them as its own process. */
export class World {
  #lifetime = new AbortController();
  #files = 0;
  /** Every `fleetwright run` so far. */
  services = [];
  /** Read by the stand-in for OCM's hub controller on each pass. */
  registrationHub = { resourceCleanup: true };

  /** `clusters` maps names to sandbox cluster options. `standIns: false` leaves OCM's part to the test. */
  async start({ crds = [], clusters = {}, hub = {}, standIns = true } = {}) {
    setMaxListeners(0, this.signal);
    this.sandbox = await Sandbox.create();
    const hubCrds = await crdsForThisRun([...HUB_CRDS, ...crds]);
    const addCluster = async ([name, options]) => [
      name,
      await this.sandbox.addCluster(name, { ...options, crds: await crdsForThisRun(options.crds ?? []) }),
    ];
    let managed;
    [this.temporalServer, this.hubCluster, ...managed] = await Promise.all([
      this.sandbox.addTemporal(),
      this.sandbox.addCluster('hub', { crds: hubCrds, auditedUsers: ['fleetwright'], ...hub }),
      ...Object.entries(clusters).map(addCluster),
    ]);
    this.clusters = Object.fromEntries(managed);
    this.hub = this.hubCluster.client;
    this.temporal = await connectTemporal({
      namespace: 'default',
      connectionOptions: { address: this.temporalServer.address },
    });
    this.sandbox.own(() => this.temporal.connection.close());
    this.serviceKubeconfig = await this.file(
      renderKubeconfig(await this.hubCluster.endpointFor('fleetwright', ['system:masters'])),
    );
    this.env = { KUBECONFIG: this.hubCluster.kubeconfigFile, TEMPORAL_ADDRESS: this.temporalServer.address };
    if (standIns) standInForRegistrationHub(this.hub, this.registrationHub, this.signal);
    return this;
  }

  /** Aborts when the world stops. */
  get signal() {
    return this.#lifetime.signal;
  }

  async stop() {
    this.#lifetime.abort();
    await Promise.all(this.services.map((service) => service.stop('SIGKILL')));
    await this.sandbox?.stop();
  }

  async file(content, name = `file-${++this.#files}.yaml`) {
    const path = join(this.sandbox.directory, name);
    await writeFile(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  }

  /** Starts `fleetwright run` as the audited user, and waits until it logs `until`. */
  async run(config, { args = [], env, until = 'watching the hub' } = {}) {
    const file = await this.file({ api: { listen: '127.0.0.1:0' }, ...config });
    const service = fleetwright(['run', '--config', file, ...args], {
      env: { ...this.env, KUBECONFIG: this.serviceKubeconfig, ...env },
    });
    this.services.push(service);
    service.started = await logged(service, 'started');
    await logged(service, until);
    this.service = service;
    return service;
  }

  /** Runs the CLI as the hub's administrator, to its end. */
  cli(...args) {
    return fleetwright(args, { env: this.env }).done;
  }

  /** Temporal's own CLI. */
  temporalCli(...args) {
    return launch(this.sandbox.binaries.temporal, args, { env: this.env }).done;
  }

  signalWorkflow(id, name, ...payload) {
    return this.temporal.workflow.getHandle(id).signal(name, ...payload);
  }

  status(id) {
    return statusOf(this.temporal, id);
  }

  list(filter) {
    return listAll(this.temporal, filter);
  }

  /** Waits until the workflow is between passes, with a status that has these fields. */
  reach(id, expected, timeoutMs) {
    return eventually(async () => {
      const status = await this.status(id);
      expect(status).toMatchObject(expected);
      expect(status.running).toBeUndefined();
      return status;
    }, timeoutMs);
  }

  /** Has the workflow make a whole pass, starting now. What it has not done by then, it is not going to do. */
  async pass(id) {
    await this.signalWorkflow(id, 'wake');
    return this.#betweenPasses(id);
  }

  #betweenPasses(id) {
    return eventually(async () => {
      const { raw } = await this.temporal.workflow.getHandle(id).describe();
      expect(raw.pendingWorkflowTask ?? undefined).toBeUndefined();
      expect(raw.pendingActivities).toHaveLength(0);
      const status = await this.status(id);
      expect(status.running).toBeUndefined();
      return status;
    });
  }

  async history(id) {
    return (await this.temporal.workflow.getHandle(id).fetchHistory()).events;
  }

  /** Waits until Fleetwright has made no request to the hub for a moment. */
  async quiet() {
    const count = async () => (await auditedRequests(this.hubCluster)).length;
    await eventually(async () => {
      const before = await count();
      await sleep(700);
      expect(await count()).toBe(before);
    });
  }

  /** Those of these workflows whose history grows because of `action`. */
  async wokenBy(ids, action) {
    const lengths = () => Promise.all(ids.map(async (id) => (await this.history(id)).length));
    // A wake-up that is still queued in Temporal makes no request to the hub.
    const before = await eventually(async () => {
      await Promise.all(ids.map((id) => this.#betweenPasses(id)));
      const earlier = await lengths();
      await this.quiet();
      expect(await lengths()).toEqual(earlier);
      return earlier;
    });
    await action();
    await this.quiet();
    const after = await lengths();
    return ids.filter((_, index) => after[index] !== before[index]);
  }

  /** Fleetwright's writes to the hub while `action` runs, as `verb resource namespace/name`. */
  async writesDuring(action) {
    await this.quiet();
    const before = (await auditedRequests(this.hubCluster)).length;
    await action();
    await this.quiet();
    return (await auditedRequests(this.hubCluster))
      .slice(before)
      .filter(isWrite)
      .map(
        ({ verb, objectRef: { resource, namespace = '', name = '' } }) => `${verb} ${resource} ${namespace}/${name}`,
      );
  }

  /** All that Fleetwright has logged or put into any workflow's history, with payloads decoded. */
  async everythingRecorded() {
    const texts = this.services.map((service) => service.stderr);
    const decodeBytes = function (key, value) {
      return ArrayBuffer.isView(this[key]) ? Buffer.from(this[key]).toString() : value;
    };
    const plain = (value) =>
      typeof value !== 'object' || value === null || ArrayBuffer.isView(value)
        ? value
        : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plain(item)]));
    for await (const { workflowId, runId } of this.temporal.workflow.list()) {
      const { events } = await this.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
      texts.push(JSON.stringify(plain(events), decodeBytes));
    }
    return texts.join('\n');
  }

  annotate(reference, annotations) {
    return editMetadata(this.hub, reference, { annotations });
  }

  /**
   * A cluster that has joined without an import, for tests of the other families. With `target`, a stand-in work agent
   * applies its works to that API server. `stop` takes it offline and `start` brings it back.
   */
  async addJoinedCluster(name, { labels, annotations, spec, target } = {}) {
    const cluster = ManagedCluster.named(name, undefined, { labels, annotations });
    const workAgent = target && new WorkAgent(target.client);
    let running;
    const start = () => {
      running = new AbortController();
      const signal = AbortSignal.any([this.signal, running.signal]);
      control(this.hub, ManagedCluster, { fieldSelector: `metadata.name=${name}`, signal }, (_, isGone) =>
        isGone ? Promise.resolve() : heartbeat(this.hub, name, 'v1.34.0'),
      );
      workAgent?.run(this.hub, name, signal);
    };
    await this.hub.create({ ...cluster, spec: { hubAcceptsClient: true, ...spec } });
    start();
    await eventually(async () => {
      const live = await this.hub.get(cluster);
      expect([HUB_ACCEPTED, JOINED, AVAILABLE].filter((type) => !isTrue(live, type))).toEqual([]);
    });
    return { name, start, stop: () => running.abort() };
  }

  /** A bearer token for a new account with these cluster-wide RBAC rules. */
  async tokenFor(name, rules, cluster = this.hubCluster) {
    const { client } = cluster;
    const account = await client.create(ServiceAccount.named(name, 'default'));
    await client.create({ ...ClusterRole.named(`test:${name}`), rules });
    await client.create({
      ...ClusterRoleBinding.named(`test:${name}`),
      ...grant(`test:${name}`, accountSubject(name, 'default')),
    });
    return (await requestToken(client, account, 3600)).token;
  }

  /** Calls the REST API of the latest service. */
  async rest(method, path, { token, body } = {}) {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), 'content-type': 'application/json' };
    const response = await fetch(this.service.started.api + path, {
      method,
      headers,
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return {
      status: response.status,
      body: response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text,
    };
  }

  connect(endpoint) {
    const client = KubeClient.connect(endpoint);
    this.sandbox.own(() => client.close());
    return client;
  }
}

/** A world for this test file. `setUp` runs once it has started. */
export function useWorld(options, setUp) {
  const world = new World();
  beforeAll(async () => {
    await world.start(options);
    await setUp?.(world);
  });
  afterAll(() => world.stop());
  return world;
}
