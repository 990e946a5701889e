import { conditionOf } from '../../kube/conditions.ts';
import { groupOf, type TypeName } from '../../kube/kinds.ts';
import { isRecord, type KubeObject } from '../../kube/objects.ts';
import type { Feedback } from '../shared/works.ts';

export type State = 'ready' | 'updating' | 'failed';

export interface Readiness {
  state: State;
  message?: string;
}

/** A dotted path, or a field of a condition. */
type Probe = string | [condition: string, field: 'status' | 'reason'];

interface Check {
  probes: Record<string, Probe>;
  judge: (values: Feedback) => Readiness;
}

export const READY: Readiness = { state: 'ready' };
export const updating = (message: string): Readiness => ({ state: 'updating', message });
export const failed = (message: string): Readiness => ({ state: 'failed', message });

const GENERATIONS = { generation: 'metadata.generation', observed: 'status.observedGeneration' };

function judgeReplicas({ generation, observed, wanted = 0, total = 0, ...values }: Feedback): Readiness {
  if (observed === undefined || observed !== generation) return updating('its controller has not seen the change');
  if (values.progress === 'ProgressDeadlineExceeded') return failed('it exceeded its progress deadline');
  // With OnDelete or a partition, the user has chosen that some replicas stay as they are.
  const toUpdate = values.strategy === 'OnDelete' ? 0 : Number(wanted) - Number(values.partition ?? 0);
  const [updated, ready] = [Number(values.updated ?? 0), Number(values.ready ?? 0)];
  if (updated < toUpdate) return updating(`${updated} of ${toUpdate} replicas are updated`);
  if (ready < Number(wanted)) return updating(`${ready} of ${wanted} replicas are ready`);
  return Number(total) > updated ? updating('old replicas are still running') : READY;
}

const REPLICAS = { ...GENERATIONS, wanted: 'spec.replicas', updated: 'status.updatedReplicas' };

const CHECKS: Record<string, Check> = {
  'apps/Deployment': {
    probes: {
      ...REPLICAS,
      total: 'status.replicas',
      ready: 'status.availableReplicas',
      progress: ['Progressing', 'reason'],
    },
    judge: judgeReplicas,
  },
  'apps/StatefulSet': {
    probes: {
      ...REPLICAS,
      ready: 'status.readyReplicas',
      strategy: 'spec.updateStrategy.type',
      partition: 'spec.updateStrategy.rollingUpdate.partition',
    },
    judge: judgeReplicas,
  },
  'apps/DaemonSet': {
    probes: {
      ...GENERATIONS,
      wanted: 'status.desiredNumberScheduled',
      updated: 'status.updatedNumberScheduled',
      ready: 'status.numberAvailable',
      strategy: 'spec.updateStrategy.type',
    },
    judge: judgeReplicas,
  },
  'batch/Job': {
    probes: { complete: ['Complete', 'status'], failure: ['Failed', 'status'] },
    judge: ({ complete, failure }) =>
      failure === 'True' ? failed('it failed') : complete === 'True' ? READY : updating('it has not completed'),
  },
  '/Pod': {
    probes: { phase: 'status.phase', ready: ['Ready', 'status'] },
    judge({ phase, ready }) {
      if (phase === 'Failed') return failed('it failed');
      return ready === 'True' || phase === 'Succeeded' ? READY : updating('it is not ready');
    },
  },
  'apiextensions.k8s.io/CustomResourceDefinition': {
    probes: { established: ['Established', 'status'] },
    judge: ({ established }) => (established === 'True' ? READY : updating('it is not established')),
  },
};

/** A custom resource is taken at its word, if it gives one. */
const CUSTOM_CHECK: Check = {
  probes: { ...GENERATIONS, ready: ['Ready', 'status'] },
  judge({ generation, observed, ready }) {
    if (typeof observed === 'number' && observed !== generation)
      return updating('its controller has not seen the change');
    return ready === undefined || ready === 'True' ? READY : updating('its Ready condition is not True');
  },
};

function checkFor(type: TypeName): Check | undefined {
  const group = groupOf(type);
  const isCustom = group.includes('.') && !group.endsWith('.k8s.io');
  return CHECKS[`${group}/${type.kind}`] ?? (isCustom ? CUSTOM_CHECK : undefined);
}

/** What a work agent has to report for `judge` to work. */
export function readinessPaths(type: TypeName): { name: string; path: string }[] {
  return Object.entries(checkFor(type)?.probes ?? {}).map(([name, probe]) => ({
    name,
    path: typeof probe === 'string' ? `.${probe}` : `.status.conditions[?(@.type=="${probe[0]}")].${probe[1]}`,
  }));
}

export function judge(type: TypeName, values: Feedback): Readiness {
  return checkFor(type)?.judge(values) ?? READY;
}

export function valueAt(object: unknown, path: string): unknown {
  return path.split('.').reduce((value, name) => (isRecord(value) ? value[name] : undefined), object);
}

/** The same judgement, for an object that can be read directly. */
export function readinessOf(object: KubeObject): Readiness {
  const hasConditions = Array.isArray(valueAt(object, 'status.conditions'));
  const read = (probe: Probe): unknown =>
    typeof probe === 'string'
      ? valueAt(object, probe)
      : conditionOf(hasConditions ? object : undefined, probe[0])?.[probe[1]];
  const values = Object.entries(checkFor(object)?.probes ?? {}).map(([name, probe]) => [name, read(probe)]);
  return judge(object, Object.fromEntries(values) as Feedback);
}
