import { ANY_CLUSTER, Bundles } from '../../../activities/deployables/bundles.ts';
import { Deployable } from '../../../activities/deployables/kinds.ts';
import { FAMILY, isLocal, keyOf } from '../../../activities/deployables/names.ts';
import { revisionIdOf, snapshot, type ReadDeployable } from '../../../activities/deployables/revision.ts';
import { isPlaced, specOf } from '../../../activities/deployables/spec.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { edit } from '../../../kube/edit.ts';
import { ownedBy } from '../../../kube/objects.ts';
import { Problem } from '../../../kube/problem.ts';
import type { Status } from '../../../workflows/contract.ts';
import { putDeployable } from '../../operations/deployables.ts';
import type { Fleet } from '../../operations/fleet.ts';
import { idsOf } from '../../temporal/workflow-ids.ts';
import { connectFleet, connectHub, durationFlag } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { PART_OF_ANNOTATION, readDeployables, type FileOptions } from '../deployable-files.ts';
import { asIfApplied } from '../deployable-session.ts';
import { LiveView } from '../live-view.ts';
import { statusDetails } from '../status-text.ts';
import { print, printResult, progressBar, table } from '../terminal.ts';

/** Some failures pass by themselves, as when a CRD is not yet established. */
const STUCK_PATIENCE_MS = 10_000;

export interface ApplyOptions extends HubOptions, OutputOptions, FileOptions {
  wait?: boolean;
  timeout?: string;
}

interface Result {
  id: string;
  result: string;
  revision?: string;
  generation?: number;
  status?: Status;
}

/** The revision that a Deployable will ask for. Throws if no cluster could be given it. */
async function checkedRevision(
  hub: KubeClient,
  deployable: Deployable,
  read: ReadDeployable,
): Promise<string | undefined> {
  const spec = specOf(deployable);
  if (!spec.template || !(isPlaced(spec) || isLocal(deployable))) return undefined;
  const revision = await snapshot(deployable, read);
  const id = revisionIdOf(revision);
  const bundles = new Bundles(hub, { key: keyOf(deployable), isAdmin: false }, () => Promise.resolve(revision));
  const bundle = isPlaced(spec) ? await bundles.get(id, ANY_CLUSTER) : undefined;
  if (bundle instanceof Problem) throw bundle;
  return id;
}

/** The parts in use go when their Deployable does, and the others now. */
async function tidyParts(hub: KubeClient, whole: Deployable): Promise<void> {
  const { name, namespace } = whole.metadata;
  const used = specOf(whole).dependencies?.map((entry) => entry.name) ?? [];
  for (const part of await hub.list(Deployable, { namespace, metadataOnly: true })) {
    if (part.metadata.annotations?.[PART_OF_ANNOTATION] !== name) continue;
    if (!used.includes(part.metadata.name)) await hub.delete(part);
    else
      await edit(hub, part, ({ metadata }) =>
        metadata.ownerReferences ? undefined : { metadata: { ownerReferences: ownedBy(whole) } },
      );
  }
}

function progressText({ id, phase, step, nextAction, facts }: Status): string {
  const stages = [facts?.stages ?? (facts?.ready ? `clusters: ${String(facts.ready)}` : [])].flat();
  const bars = stages.map((line) => {
    const [, name = '', ready, total] = /^(.*): (\d+)\/(\d+)/.exec(line) ?? [];
    return [`  ${name}`, progressBar(Number(ready), Number(total))];
  });
  return [`${id}: ${phase} · ${step}`, table(bars), nextAction && `  ${nextAction}`].filter(Boolean).join('\n');
}

async function waitForRollout(
  fleet: Fleet,
  { id, revision, generation }: Result,
  deadline: number,
): Promise<Status | undefined> {
  const view = new LiveView();
  // Until the workflow has seen this apply, its status is about the one before.
  const isCurrent = ({ facts, phase }: Status): boolean =>
    Number(facts?.generation) >= (generation ?? 0) && (facts?.revision === revision || phase === 'Refused');
  let stuckSince: number | undefined;
  const isOver = (status: Status): boolean => {
    if (status.health === 'Paused' || status.health === 'Finished') return true;
    if (!isCurrent(status) || status.running) return false;
    stuckSince = status.health === 'Stuck' ? (stuckSince ?? Date.now()) : undefined;
    const mayPass =
      /^(Failed|Refused|Retrying|RollingOut)$/.test(status.phase) && Date.now() - (stuckSince ?? 0) < STUCK_PATIENCE_MS;
    return status.health === 'Ready' || (status.health === 'Stuck' && !mayPass);
  };
  const last = await fleet.waitFor(idsOf(id)[0] ?? id, isOver, deadline - Date.now(), (status) => {
    if (isCurrent(status)) view.show(progressText(status));
  });
  view.clear();
  if (!last || last.health !== 'Ready' || !isCurrent(last)) process.exitCode = 1;
  return last;
}

export async function apply(options: ApplyOptions): Promise<void> {
  const deadline = Date.now() + durationFlag('--timeout', options.timeout ?? '');
  const hub = await connectHub(options);
  const fleet = await connectFleet(hub);
  const wanted = await readDeployables(hub, fleet.dependencies.namespace, options);
  const { deployables, read } = await asIfApplied(hub, wanted);
  const revisions = await Promise.all(deployables.map((deployable) => checkedRevision(hub, deployable, read)));

  const results: Result[] = [];
  for (const [index, deployable] of wanted.entries()) {
    const { change, object } = await putDeployable(hub, deployable);
    if (object.metadata.annotations?.[PART_OF_ANNOTATION]) continue;
    if (deployable === wanted.at(-1)) await tidyParts(hub, object);
    const [id, revision] = [`${FAMILY}:${keyOf(object)}`, revisions[index]];
    results.push({ id, result: change, revision, generation: object.metadata.generation });
    if (!options.output) print(`${id} ${change}${revision ? `, revision ${revision}` : ''}`);
  }
  if (options.wait) for (const result of results) result.status = await waitForRollout(fleet, result, deadline);
  const details = results.map(({ id, status }) => (status ? statusDetails(status) : `${id}: no workflow has started`));
  if (options.output ?? options.wait) printResult(options, results, () => details.join('\n\n'));
}
