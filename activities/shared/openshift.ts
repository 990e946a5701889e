import { defineKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';

export interface Infrastructure extends KubeObject {
  status?: { apiServerURL?: string; platformStatus?: { type?: string } };
}

export const Infrastructure = defineKind<Infrastructure>(
  'config.openshift.io/v1',
  'Infrastructure',
  'infrastructures',
  'Cluster',
);
