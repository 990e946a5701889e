import { describeObject, FIELD_MANAGER, isDeleting, type KubeObject, type StringMap } from '../../kube/objects.ts';
import type { ManagedCluster, ManifestStatus, ManifestWork } from '../shared/ocm.ts';
import { applyFailureOf, feedbackOf, isApplied, manifestStatusOf } from '../shared/works.ts';
import { channelSchema, sourceSchema } from './config.ts';
import { identify, isCreateOnly, manifestIn, manifestsIn } from './delivery.ts';
import { MultiClusterHub, Subscription } from './kinds.ts';
import { ADOPT_ANNOTATION, REVISION_ANNOTATION, SUBSCRIPTION } from './names.ts';
import { isOlder } from './versions.ts';

const MAX_TEXT_LENGTH = 1000;

const conditionWhere = (field: string, value: string): string => `.status.conditions[?(@.${field}=="${value}")]`;

const OLM_FAILURES = ['ResolutionFailed', 'InstallPlanFailed', 'BundleUnpackFailed'];
const OLM_DELAYS = ['InstallPlanMissing', 'CatalogSourcesUnhealthy', 'InstallPlanPending', 'BundleUnpacking'];
const HUB_COMPONENTS = ['cluster-manager-cr', 'multicluster-engine', 'grc-sub'];

/** Every object has a UID, so a UID without a revision shows an object that someone else made. */
export const OWNERSHIP_PATHS: StringMap = {
  uid: '.metadata.uid',
  revision: `.metadata.annotations.${REVISION_ANNOTATION.replaceAll('.', '\\.')}`,
};

/** What the agent is asked to report, by kind. */
export const STATUS_PATHS: Partial<Record<string, StringMap>> = {
  [Subscription.kind]: {
    state: '.status.state',
    installedCSV: '.status.installedCSV',
    channel: '.spec.channel',
    source: '.spec.source',
    approval: '.spec.installPlanApproval',
    ...Object.fromEntries(
      [...OLM_FAILURES, ...OLM_DELAYS].flatMap((type) => [
        [type, `${conditionWhere('type', type)}.status`],
        [`${type}-message`, `${conditionWhere('type', type)}.message`],
      ]),
    ),
  },
  [MultiClusterHub.kind]: {
    state: '.status.phase',
    currentVersion: '.status.currentVersion',
    ...Object.fromEntries(HUB_COMPONENTS.map((name) => [`${name}-status`, `.status.components.${name}.status`])),
    // A failure's type has the component's name in it, so only its reason can be matched.
    failure: `${conditionWhere('reason', 'FailedApplyingComponent')}.message`,
    blocked: `${conditionWhere('type', 'Blocked')}.message`,
    progress: `${conditionWhere('type', 'Progressing')}.message`,
  },
};

export interface OperatorReport {
  state?: string;
  installedCSV?: string;
  /** After a change of channel the state is that of the old one until OLM looks again. */
  isBehindChannel: boolean;
  isUnresolvable: boolean;
  /** OLM's own words. */
  failure?: string;
  remark?: string;
}

export interface HubReport {
  state?: string;
  version?: string;
  /** After an upgrade of the operator the hub says Running until the new operator looks at it. */
  isBehindOperator: boolean;
  /** The hub operator's own words. */
  remark?: string;
}

/** How far one work has got. */
export interface Delivery<Report> {
  work: string;
  /** The object that the work is about. */
  subject: string;
  exists: boolean;
  /** When Fleetwright last wrote the work, or its deletion began. */
  changedAt?: number;
  isApplied: boolean;
  refusal?: string;
  /** Objects of the same names that someone else made. */
  foreign: string[];
  /** What must change in one of them before it can be adopted. */
  beforeAdoption?: string;
  /** Missing until the agent has reported on the object as the work now has it. */
  report?: Report;
}

type Texts = Partial<StringMap>;

/** The agent's feedback on one object. Every path leads to text, so anything else is dropped. */
export function reportOf(work: ManifestWork | undefined, reference: KubeObject): Texts {
  const values = Object.entries(feedbackOf(work, identify(reference)) ?? {});
  return Object.fromEntries(
    values.flatMap(([name, value]) => (typeof value === 'string' ? [[name, value.slice(0, MAX_TEXT_LENGTH)]] : [])),
  );
}

/** Adoption replaces a Subscription's spec, and an upgrade that this starts could not be undone. */
function beforeAdoptionOf(work: ManifestWork | undefined, manifest: KubeObject): string | undefined {
  if (manifest.kind !== Subscription.kind) return undefined;
  const { approval, channel, source } = reportOf(work, manifest);
  const changes = [
    !channelSchema.safeParse(channel).success && 'spec.channel to the channel that it runs',
    !sourceSchema.safeParse(source).success && 'spec.source to its catalog',
    approval === 'Manual' && 'spec.installPlanApproval to Automatic',
  ];
  return changes.filter(Boolean).join(' and ') || undefined;
}

/** Whether the agent has reported an object that Fleetwright made, or one that it is to adopt and safely can. */
export function isClaimed(cluster: ManagedCluster, work: ManifestWork | undefined, manifest: KubeObject): boolean {
  const { uid, revision } = reportOf(work, manifest);
  if (revision !== undefined) return true;
  const isRequested = cluster.metadata.annotations?.[ADOPT_ANNOTATION] === 'true';
  return uid !== undefined && isRequested && !beforeAdoptionOf(work, manifest);
}

function revisionIn(work: ManifestWork | undefined, reference: KubeObject): string | undefined {
  return manifestIn(work, reference)?.metadata.annotations?.[REVISION_ANNOTATION];
}

export function isMissing(status: ManifestStatus | undefined): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Available' && status === 'False') ?? false;
}

function currentReport(work: ManifestWork | undefined, reference: KubeObject): Texts | undefined {
  const texts = reportOf(work, reference);
  // Without a UID the values answer the Go controller's rules, about an object that a takeover leaves as it was.
  const isCurrent =
    texts.uid === undefined ? texts.state !== undefined : texts.revision === revisionIn(work, reference);
  if (!work || isDeleting(work) || !isCurrent) return undefined;
  // The agent keeps its last values for an object that it no longer finds.
  return isMissing(manifestStatusOf(work, identify(reference))) ? { ...texts, state: 'Deleted' } : texts;
}

export function changedAt({ metadata }: ManifestWork): number {
  const writes = (metadata.managedFields ?? []).filter(({ manager }) => manager === FIELD_MANAGER);
  const times = [metadata.creationTimestamp, metadata.deletionTimestamp, ...writes.map(({ time }) => time)];
  return Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
}

function deliveryOf(reference: ManifestWork, work: ManifestWork | undefined, subject: KubeObject): Delivery<never> {
  const isForeign = (manifest: KubeObject): boolean => {
    const { uid, revision } = reportOf(work, manifest);
    return isCreateOnly(work, manifest) && uid !== undefined && revision === undefined;
  };
  return {
    work: describeObject(reference),
    subject: describeObject(subject),
    exists: work !== undefined,
    changedAt: work && changedAt(work),
    isApplied: work !== undefined && !isDeleting(work) && isApplied(work),
    refusal: work && applyFailureOf(work),
    foreign: manifestsIn(work).filter(isForeign).map(describeObject),
    beforeAdoption:
      subject.kind === Subscription.kind && isForeign(subject) ? beforeAdoptionOf(work, subject) : undefined,
  };
}

export function operatorReportOf(work: ManifestWork | undefined): OperatorReport | undefined {
  const texts = currentReport(work, SUBSCRIPTION);
  if (!texts) return undefined;
  const said = (types: string[]): string | undefined =>
    types
      .filter((type) => texts[type] === 'True')
      .map((type) => [type, texts[`${type}-message`]].filter(Boolean).join(': '))
      .join('; ') || undefined;
  return {
    state: texts.state,
    installedCSV: texts.installedCSV,
    isBehindChannel: isOlder(texts.installedCSV, texts.channel),
    isUnresolvable: texts.ResolutionFailed === 'True',
    failure: said(OLM_FAILURES) ?? (texts.state === 'UpgradeFailed' ? 'The Subscription is UpgradeFailed.' : undefined),
    remark: said(OLM_DELAYS),
  };
}

export function operatorDelivery(reference: ManifestWork, work: ManifestWork | undefined): Delivery<OperatorReport> {
  return { ...deliveryOf(reference, work, SUBSCRIPTION), report: operatorReportOf(work) };
}

export function hubDelivery(
  reference: ManifestWork,
  work: ManifestWork | undefined,
  installedCSV?: string,
): Delivery<HubReport> {
  const subject = manifestsIn(work).find(({ kind }) => kind === MultiClusterHub.kind);
  const delivery = deliveryOf(reference, work, subject ?? reference);
  const texts = subject && currentReport(work, subject);
  if (!texts) return delivery;
  const unready = HUB_COMPONENTS.filter((name) => (texts[`${name}-status`] ?? 'True') !== 'True');
  const remarks = [
    texts.failure ?? texts.blocked ?? texts.progress,
    unready.length > 0 && `(not ready: ${unready.join(', ')})`,
  ];
  const report = {
    state: texts.state,
    version: texts.currentVersion || undefined,
    isBehindOperator: isOlder(texts.currentVersion, installedCSV),
    remark: remarks.filter(Boolean).join(' ') || undefined,
  };
  return { ...delivery, report };
}
