import { conditionOf, isTrue, type Condition, type WithConditions } from '../../kube/conditions.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { isCrd, isDeployment } from './names.ts';

/** As opposed to one whose pods are still being replaced. */
export const UNAVAILABLE = 'Deployment unavailable';

interface DeploymentState extends WithConditions {
  spec?: { replicas?: number };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

const saying = (condition: Condition | undefined): string => (condition?.message ? ` (${condition.message})` : '');

function crdWait(crd: WithConditions): Problem | undefined {
  if (isTrue(crd, 'Established')) return undefined;
  const blockedBy = describeObject(crd);
  const refusal = crd.status?.conditions?.find(({ type, status }) => type === 'NamesAccepted' && status === 'False');
  return new Problem('CRD not established', `${blockedBy} is not established${saying(refusal)}`, {
    blockedBy,
    nextAction: refusal && 'Remove the CRD whose names it clashes with.',
  });
}

/** A Deployment stays Available on its old pods while new ones fail, so the counts decide. */
function deploymentWait(deployment: DeploymentState): Problem | undefined {
  const { metadata, spec, status = {} } = deployment;
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
  const wanted = spec?.replicas ?? 1;
  const isObserved = observedGeneration >= (metadata.generation ?? 0);
  const isReplaced = updatedReplicas >= wanted && replicas <= updatedReplicas && availableReplicas >= wanted;
  if (isObserved && isReplaced && isTrue(deployment, 'Available')) return undefined;

  const blockedBy = describeObject(deployment);
  const failure = ['Progressing', 'Available']
    .map((type) => conditionOf(deployment, type))
    .find((condition) => isObserved && condition?.status === 'False');
  const state = isObserved
    ? `has ${updatedReplicas} of ${wanted} pods updated and ${availableReplicas} available${saying(failure)}`
    : 'has not been picked up by the Deployment controller';
  return new Problem(failure ? UNAVAILABLE : 'Deployment rolling out', `${blockedBy} ${state}`, {
    blockedBy,
    nextAction: `kubectl describe deployment ${metadata.name} --namespace ${metadata.namespace ?? ''}`,
  });
}

/** What a live object is still waiting for, if anything. */
export function waitOf(live: KubeObject): Problem | undefined {
  if (isCrd(live)) return crdWait(live);
  return isDeployment(live) ? deploymentWait(live) : undefined;
}
