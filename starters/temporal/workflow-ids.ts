import { hashOf } from '../../kube/objects.ts';
import { FAMILIES } from '../../workers/families/index.ts';
import type { Family } from '../../workers/family.ts';
import { isWorkflowId } from '../../workflows/contract.ts';

/** Temporal's PostgreSQL schema holds no more. */
const MAX_ID_LENGTH = 255;

export interface WorkflowRef {
  family: Family;
  key: string;
}

/** An id too long to store ends in a digest of the whole. Shortening a short id changes nothing. */
function shortenId(id: string): string {
  return id.length <= MAX_ID_LENGTH ? id : `${id.slice(0, MAX_ID_LENGTH - 17)}~${hashOf(id).slice(0, 16)}`;
}

export function workflowIdOf({ family, key }: WorkflowRef): string {
  return shortenId(`${family.name}:${key}`);
}

/** The ids that a workflow id or cluster name stands for, whether running or not. */
export function idsOf(target: string): string[] {
  if (isWorkflowId(target)) return [shortenId(target)];
  return FAMILIES.filter((family) => family.clusterOf(target) === target).map((family) =>
    workflowIdOf({ family, key: target }),
  );
}
