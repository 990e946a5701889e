import type { KubeObject } from '../../kube/objects.ts';
import { containersOf } from './fields.ts';
import type { Provider } from './names.ts';

export const IMAGE_PLACEHOLDER = 'to.be/replaced:v99';
const PROXY_PLACEHOLDER = 'registry.ci.openshift.org/openshift:kube-rbac-proxy';
const STOCK_COMMAND = '/manager';
const HAS_OWN_COMMAND = ['aws', 'azure', 'gcp', 'vsphere', 'ibmcloud'];

/** What OpenShift builds expect to be set. The configured variables override it. */
export const OPENSHIFT_VARIABLES = new Map([['EXP_BOOTSTRAP_FORMAT_IGNITION', 'true']]);

export const isOpenShiftBuild = (components: string): boolean =>
  components.includes(IMAGE_PLACEHOLDER) || components.includes(PROXY_PLACEHOLDER);

function imageKeyOf({ type, name }: Provider): string {
  if (type === 'core') return 'cluster-capi-controllers';
  return `${name === 'metal3' ? 'baremetal' : name}-cluster-api-controllers`;
}

function commandOf({ type, name }: Provider): string {
  if (type === 'core') return './bin/cluster-api-controller-manager';
  return HAS_OWN_COMMAND.includes(name) ? `./bin/cluster-api-provider-${name}-controller-manager` : STOCK_COMMAND;
}

/** Fills in every container that has a placeholder for an image, and returns the keys that `images` lacks. */
export function replacePlaceholders(
  objects: KubeObject[],
  provider: Provider,
  images: ReadonlyMap<string, string>,
): string[] {
  const keys = new Map<unknown, string>([
    [IMAGE_PLACEHOLDER, imageKeyOf(provider)],
    [PROXY_PLACEHOLDER, 'kube-rbac-proxy'],
  ]);
  const missing = new Set<string>();
  for (const container of objects.flatMap(containersOf)) {
    const { image, command } = container;
    const key = keys.get(image);
    if (!key) continue;
    if (image === IMAGE_PLACEHOLDER && Array.isArray(command) && command[0] === STOCK_COMMAND)
      container.command = command.with(0, commandOf(provider));
    if (images.has(key)) container.image = images.get(key);
    else missing.add(key);
  }
  return [...missing];
}
