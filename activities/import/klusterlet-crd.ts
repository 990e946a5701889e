import { minimalCrd, openSchema } from '../../kube/crd.ts';
import { Klusterlet } from './kinds.ts';

const integer = (value: number): object => ({ type: 'integer', format: 'int32', default: value });
const text = (value: string): object => ({ type: 'string', default: value });
const featureGates = { type: 'array', items: openSchema({ mode: text('Disable') }) };

/** Declares only the fields that have defaults, which the operator relies on, so it suits any operator release. */
export const KLUSTERLET_CRD = minimalCrd(Klusterlet, {
  spec: openSchema({
    registrationConfiguration: openSchema({
      bootstrapKubeConfigs: openSchema({
        type: text('None'),
        localSecretsConfig: openSchema({ hubConnectionTimeoutSeconds: integer(600) }),
      }),
      clusterClaimConfiguration: openSchema({ maxCustomClusterClaims: integer(20) }),
      registrationDriver: openSchema({ authType: text('csr') }),
      featureGates,
      kubeAPIQPS: integer(50),
      kubeAPIBurst: integer(100),
    }),
    resourceRequirement: openSchema({ type: text('Default') }),
    workConfiguration: openSchema({
      featureGates,
      kubeAPIQPS: integer(50),
      kubeAPIBurst: integer(100),
      hubKubeAPIQPS: integer(50),
      hubKubeAPIBurst: integer(100),
    }),
  }),
});
