import { some } from '../../kube/text.ts';
import { plural } from '../../activities/deployables/names.ts';
import type { ObjectChange, Preview } from '../../activities/deployables/preview.ts';
import { printable } from './terminal.ts';

const SIGNS = { create: '+', update: '~', delete: '-', keep: '=' };
const MAX_FIELDS = 40;

const counted = (clusters: string[]): string =>
  `${plural(clusters.length, 'cluster')}${clusters.length > 0 ? ` (${some(clusters)})` : ''}`;

function section(title: string, changes: ObjectChange[]): string[] {
  const lines = changes.flatMap(({ action, object, fields = [] }) => [
    `    ${SIGNS[action]} ${object}${action === 'keep' ? ' (kept)' : ''}`,
    ...fields.slice(0, MAX_FIELDS).map((field) => `        ${field}`),
    ...(fields.length > MAX_FIELDS ? [`        and ${fields.length - MAX_FIELDS} more; -o yaml shows all`] : []),
  ]);
  return lines.length > 0 ? [`  ${title}:`, ...lines] : [];
}

function stageLine({ name, clusters, batch, soak, approval, window }: Preview['stages'][number]): string {
  const terms = [
    counted(clusters),
    `${batch} at a time`,
    soak > 0 && `soak ${soak / 1000}s`,
    approval && 'needs approval',
    window && `window "${window.start}" ${window.timeZone}`,
  ];
  return `  Stage ${name}: ${terms.filter(Boolean).join(', ')}`;
}

export function previewText({ id, revision, targets, stages, hub, changes, removals, problems }: Preview): string {
  const effects = [
    ...section('On the hub', hub),
    ...changes.flatMap(({ clusters, objects }) => section(`On ${counted(clusters)}`, objects)),
    ...section(`Removed from ${counted(removals.clusters)}`, removals.objects),
    ...(removals.needsApproval ? ['  This removal will be held until it is approved.'] : []),
    ...problems.map((problem) => `  Problem: ${problem}`),
  ];
  return [
    revision ? `${id}, revision ${revision}` : id,
    ...(revision ? [`  Targets: ${counted(targets)}`] : []),
    ...stages.map(stageLine),
    ...(effects.length > 0 ? effects : ['  No changes.']),
  ]
    .map(printable)
    .join('\n');
}
