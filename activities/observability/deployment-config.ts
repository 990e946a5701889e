import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { describeObject, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import {
  ADDON_GROUP,
  AddOnDeploymentConfig,
  type AddOn,
  type ClusterManagementAddOn,
  type ConfigReference,
} from './kinds.ts';
import { HUB_NAMESPACE } from './names.ts';

export const CONFIG_TYPE = { group: ADDON_GROUP, resource: AddOnDeploymentConfig.plural };

const optionalText = z.string().optional();

const configSchema = z.object({
  nodePlacement: z
    .object({
      nodeSelector: z.record(z.string(), z.string()).optional(),
      tolerations: z.array(z.looseObject({})).optional(),
    })
    .optional(),
  proxyConfig: z
    .object({
      httpProxy: optionalText,
      httpsProxy: optionalText,
      noProxy: optionalText,
      caBundle: z.base64().optional(),
    })
    .optional(),
});

/** The fields of an AddOnDeploymentConfig that this add-on uses. */
export type DeploymentConfig = z.infer<typeof configSchema>;

const isDeploymentConfig = ({ group, resource }: Partial<typeof CONFIG_TYPE>): boolean =>
  group === CONFIG_TYPE.group && resource === CONFIG_TYPE.resource;

const referenceTo = (reference: ConfigReference | undefined): KubeObject | undefined =>
  reference && AddOnDeploymentConfig.named(reference.name, reference.namespace || HUB_NAMESPACE);

export function ownConfigOf(addOn: AddOn | undefined): KubeObject | undefined {
  return referenceTo(addOn?.spec?.configs?.find(isDeploymentConfig));
}

export function defaultConfigOf(definition: ClusterManagementAddOn | undefined): KubeObject | undefined {
  const supported = definition?.spec?.supportedConfigs?.find(
    (entry) => isDeploymentConfig(entry) && entry.defaultConfig,
  );
  return referenceTo(supported?.defaultConfig);
}

export async function readDeploymentConfig(hub: KubeClient, reference: KubeObject): Promise<DeploymentConfig> {
  const blockedBy = describeObject(reference);
  const found = await hub.get(reference);
  if (!found) {
    throw new Problem('AddOnDeploymentConfig missing', `${blockedBy} does not exist`, {
      blockedBy,
      nextAction: 'Create it, or remove the reference to it.',
    });
  }
  return validate(configSchema, found.spec ?? {}, {
    reason: 'Invalid AddOnDeploymentConfig',
    source: `spec of ${blockedBy}`,
    blockedBy,
    nextAction: 'Correct the fields that the message names.',
  });
}
