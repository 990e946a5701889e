import { some } from '../../../kube/text.ts';
import {
  explainFleet,
  explainTarget,
  type CauseGroup,
  type Diagnosis,
  type Explained,
  type Fault,
} from '../../operations/why.ts';
import { connectTemporal, temporalFromEnvironment } from '../../temporal/connection.ts';
import type { OutputOptions } from '../definitions/options.ts';
import { EXIT_STUCK, statusDetails } from '../status-text.ts';
import { age, printable, printResult, table } from '../terminal.ts';

const MAX_NAMED = 5;

export interface WhyOptions extends OutputOptions {
  family?: string;
  exitCode?: boolean;
}

const faultText = ({ cause, nextAction }: Fault): string => `${cause}. ${nextAction}`;

function groupText({ cause, family, health, workflows, example }: CauseGroup): string {
  const noun = example.cluster ? 'cluster' : 'workflow';
  const rows = [
    ['Workflows', some(workflows, MAX_NAMED)],
    ['Step', example.step],
    ['Longest', `${example.id}, for ${age(example.since)}`],
    ['Message', example.message],
    ['Blocked by', example.blockedBy],
    ['Next action', example.nextAction],
    ['Web UI', example.link],
  ].filter(([, text]) => text);
  const heading = `${workflows.length} ${noun}${workflows.length === 1 ? '' : 's'}: ${cause} (${family}, ${health.toLowerCase()})`;
  return `${printable(heading)}\n${table(rows.map(([label = '', text]) => [`  ${label}:`, text]))}`;
}

function fleetText({ faults, groups, total }: Diagnosis): string {
  const ready = total - groups.reduce((sum, group) => sum + group.workflows.length, 0);
  return [...faults.map(faultText), ...groups.map(groupText), `${ready} of ${total} workflows are ready.`].join('\n\n');
}

const workflowText = (status: Explained): string =>
  statusDetails({ ...status, facts: { ...status.facts, 'Web UI': status.link } });

export async function why(target: string | undefined, options: WhyOptions): Promise<void> {
  const temporal = await connectTemporal(temporalFromEnvironment());
  let isStuck;
  if (target === undefined) {
    const diagnosis = await explainFleet(temporal, { family: options.family });
    printResult(options, diagnosis, () => fleetText(diagnosis));
    isStuck = diagnosis.faults.length > 0 || diagnosis.groups.some(({ health }) => health === 'Stuck');
  } else {
    const { faults, items } = await explainTarget(temporal, target);
    printResult(options, { faults, items }, () => [...faults.map(faultText), ...items.map(workflowText)].join('\n\n'));
    isStuck = faults.length > 0 || items.some(({ health }) => health === 'Stuck');
  }
  if (options.exitCode && isStuck) process.exitCode = EXIT_STUCK;
}
