import { Deployment, Namespace, PriorityClass, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { toBase64, type KubeObject } from '../../kube/objects.ts';
import { renderPullSecret } from '../shared/pull-secret.ts';
import type { ImportConfig } from './config.ts';
import { Klusterlet } from './kinds.ts';
import type { KlusterletOptions } from './klusterlet-options.ts';
import { OPERATOR_NAME, PULL_SECRET, renderKlusterletRbac } from './klusterlet-rbac.ts';
import { BOOTSTRAP_SECRET } from './names.ts';

const PRIORITY_CLASS = 'klusterlet-critical';

export interface KlusterletInputs extends KlusterletOptions {
  images: ImportConfig['images'];
  bootstrapKubeconfig: string;
  pullCredentials: string;
}

function renderOperator(
  { namespace, images, nodeSelector, tolerations }: KlusterletInputs,
  priorityClassName?: string,
): KubeObject {
  const labels = { app: OPERATOR_NAME };
  const probe = { httpGet: { path: '/healthz', scheme: 'HTTPS', port: 8443 }, initialDelaySeconds: 2 };
  const container = {
    name: OPERATOR_NAME,
    image: images.operator,
    imagePullPolicy: 'IfNotPresent',
    args: ['/registration-operator', 'klusterlet'],
    env: [{ name: 'POD_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } }],
    livenessProbe: probe,
    readinessProbe: probe,
    resources: { requests: { cpu: '50m', memory: '64Mi' }, limits: { memory: '2Gi' } },
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: [{ name: 'tmpdir', mountPath: '/tmp' }],
  };
  return {
    ...Deployment.named(OPERATOR_NAME, namespace, { labels }),
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: OPERATOR_NAME,
          priorityClassName,
          nodeSelector,
          tolerations,
          containers: [container],
          volumes: [{ name: 'tmpdir', emptyDir: {} }],
        },
      },
    },
  };
}

/** Everything but the CRD that a cluster needs to start its agent, in the order in which to apply it. */
export function renderKlusterlet(inputs: KlusterletInputs): KubeObject[] {
  const { clusterName, namespace, mode, images, nodeSelector, tolerations } = inputs;
  const priorityClassName = inputs.usesPriorityClass ? PRIORITY_CLASS : undefined;
  return [
    Namespace.named(namespace, undefined, { annotations: { 'workload.openshift.io/allowed': 'management' } }),
    { ...ServiceAccount.named(OPERATOR_NAME, namespace), imagePullSecrets: [{ name: PULL_SECRET }] },
    ...renderKlusterletRbac(namespace),
    ...(priorityClassName ? [{ ...PriorityClass.named(priorityClassName), value: 1_000_000 }] : []),
    renderPullSecret(PULL_SECRET, namespace, inputs.pullCredentials),
    {
      ...Secret.named(BOOTSTRAP_SECRET, namespace),
      type: 'Opaque',
      data: { kubeconfig: toBase64(inputs.bootstrapKubeconfig) },
    },
    renderOperator(inputs, priorityClassName),
    {
      ...Klusterlet.named(OPERATOR_NAME),
      spec: {
        clusterName,
        namespace,
        deployOption: { mode },
        imagePullSpec: images.operator,
        registrationImagePullSpec: images.registration,
        workImagePullSpec: images.work,
        nodePlacement: { nodeSelector, tolerations },
        priorityClassName,
      },
    },
  ];
}
