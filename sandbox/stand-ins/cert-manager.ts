import { clientConfigsOf } from '../../activities/providers/fields.ts';
import type { KubeClient } from '../../kube/client.ts';
import { minimalCrd } from '../../kube/crd.ts';
import { CustomResourceDefinition, defineKind } from '../../kube/kinds.ts';
import { toBase64 } from '../../kube/objects.ts';
import { control } from './controller.ts';

const CERT_MANAGER = 'cert-manager.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const INJECTION_ANNOTATIONS = ['cert-manager.io/inject-ca-from', 'service.beta.openshift.io/inject-cabundle'];

export const Certificate = defineKind(CERT_MANAGER, 'Certificate', 'certificates', 'Namespaced');
export const Issuer = defineKind(CERT_MANAGER, 'Issuer', 'issuers', 'Namespaced');
export const [MutatingWebhookConfiguration, ValidatingWebhookConfiguration] = [
  defineKind(ADMISSION, 'MutatingWebhookConfiguration', 'mutatingwebhookconfigurations', 'Cluster'),
  defineKind(ADMISSION, 'ValidatingWebhookConfiguration', 'validatingwebhookconfigurations', 'Cluster'),
];

/** Schema-less editions of the cert-manager APIs that stock provider releases use. */
export const CERT_MANAGER_CRDS = [Certificate, Issuer].map((kind) => minimalCrd(kind));

/** A stand-in for cert-manager's CA injector and OpenShift's service CA. It injects `ca`, and issues no certificate. */
export function standInForCaInjector(cluster: KubeClient, ca: string, signal: AbortSignal): void {
  const caBundle = toBase64(ca);
  for (const kind of [CustomResourceDefinition, MutatingWebhookConfiguration, ValidatingWebhookConfiguration]) {
    control(cluster, kind, { signal }, async (object, isGone) => {
      const isAsking = INJECTION_ANNOTATIONS.some((name) => object.metadata.annotations?.[name]);
      if (isGone || !isAsking) return undefined;
      const injected = structuredClone(object);
      const lacking = [...clientConfigsOf(injected).values()].filter((client) => client.caBundle !== caBundle);
      if (lacking.length === 0) return undefined;
      for (const client of lacking) client.caBundle = caBundle;
      // Under a field manager of its own, as the real ones write.
      await cluster.request({
        method: 'PUT',
        path: await cluster.pathOf(injected),
        action: 'inject a CA bundle',
        query: { fieldManager: 'ca-injector' },
        body: injected,
      });
      return undefined;
    });
  }
}
