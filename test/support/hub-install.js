import { identify } from '../../activities/hub-install/delivery.ts';
import { HUB_CONDITION, hubWorkOf, operatorWorkOf, PIN_ANNOTATION } from '../../activities/hub-install/names.ts';
import { ManagedCluster } from '../../activities/shared/ocm.ts';
import { renderPullSecret } from '../../activities/shared/pull-secret.ts';
import { conditionOf } from '../../kube/conditions.ts';
import { edit } from '../../kube/edit.ts';
import { ignoring } from '../../kube/errors.ts';
import { Namespace } from '../../kube/kinds.ts';
import { timestamp, toBase64 } from '../../kube/objects.ts';
import { csvOf } from '../../sandbox/stand-ins/olm.ts';
import { feedbackValues } from '../../sandbox/stand-ins/work-feedback.ts';
import { eventually } from './eventually.js';

export const HUB_LABELS = { vendor: 'OpenShift', role: 'hub' };
export const READY = { health: 'Ready', phase: 'Ready' };
export const CHANNELS = { 'release-2.13': '2.13.4', 'release-2.14': '2.14.1' };

export const idOf = (name) => `hub-install:${name}`;
export const hubInstallConfig = (settings) => ({
  hubInstall: { clusterSelector: { matchLabels: { role: 'hub' } }, ...settings },
});

export const hubConditionOf = async (world, name) =>
  conditionOf(await world.hub.get(ManagedCluster.named(name)), HUB_CONDITION);
export const pinOf = async (world, name) =>
  JSON.parse((await world.hub.get(ManagedCluster.named(name))).metadata.annotations[PIN_ANNOTATION]);
export const manifestOf = (work, kind) => work?.spec.workload.manifests.find((manifest) => manifest.kind === kind);
export const deliveredIn = async (world, work, kind) => manifestOf(await world.hub.get(work), kind);
export const worksOf = (world, name) => Promise.all([operatorWorkOf, hubWorkOf].map((of) => world.hub.get(of(name))));

export const existing = (client, reference) =>
  eventually(async () => {
    const live = await client.get(reference);
    expect(live).toBeDefined();
    return live;
  });

export const credentialsOf = (password) => toBase64(JSON.stringify({ auths: { 'registry.example': { password } } }));

export async function setPullSecret(world, password) {
  await ignoring([409], world.hub.create(Namespace.named('fleetwright')));
  return world.hub.serverSideApply(renderPullSecret('pull', 'fleetwright', credentialsOf(password)));
}

/** A selected cluster with no agent. */
export async function addSilentCluster(world, name, { labels, annotations } = {}) {
  await ignoring([409], world.hub.create(Namespace.named(name)));
  return world.hub.create({
    ...ManagedCluster.named(name, undefined, { labels: { ...HUB_LABELS, ...labels }, annotations }),
    spec: { hubAcceptsClient: true },
  });
}

export const installed = (version) => ({ state: 'AtLatestKnown', installedCSV: csvOf(version) });
export const running = (version) => ({ phase: 'Running', currentVersion: version });

/** The status that an agent would give `work`, if its Subscription or MultiClusterHub had `status`. */
export function agentStatusFor(work, status, { generation = work.metadata.generation, refusal } = {}) {
  const applied = {
    type: 'Applied',
    status: refusal ? 'False' : 'True',
    reason: 'Scripted',
    message: refusal ?? '',
    lastTransitionTime: timestamp(),
  };
  const manifests = work.spec.workload.manifests.map((manifest, ordinal) => {
    const identifier = identify(manifest);
    const config = work.spec.manifestConfigs.find(({ resourceIdentifier: { resource, name } }) => {
      return resource === identifier.resource && name === identifier.name;
    });
    const live = { ...manifest, metadata: { ...manifest.metadata, uid: 'scripted' }, status };
    return {
      resourceMeta: { ...identifier, ordinal, kind: manifest.kind },
      conditions: [applied],
      statusFeedback: { values: feedbackValues(live, config) },
    };
  });
  return { conditions: [{ ...applied, observedGeneration: generation }], resourceStatus: { manifests } };
}

/** A stand-in for the agent, which reports once, on the work as it is now. */
export async function agentReports(world, reference, status, options) {
  const plan = (work) => ({ status: agentStatusFor(work, status, options) });
  return edit(world.hub, await existing(world.hub, reference), plan, { subresource: 'status' });
}

/** Reports on a work until Fleetwright, having seen that the objects are its own, lets the agent update them. */
export function agentSettles(world, reference, status) {
  return eventually(async () => {
    const { spec } = await agentReports(world, reference, status);
    expect(spec.manifestConfigs.map(({ updateStrategy }) => updateStrategy.type)).toEqual(['Update']);
  });
}

export async function addReadyHub(world, name, metadata) {
  await addSilentCluster(world, name, metadata);
  await agentSettles(world, operatorWorkOf(name), installed('2.14.1'));
  await agentSettles(world, hubWorkOf(name), running('2.14.1'));
  await world.reach(idOf(name), READY);
}
