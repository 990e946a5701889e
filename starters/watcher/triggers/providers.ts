import { ClusterOperator, OPERATOR_NAME } from '../../../activities/providers/cluster-operator.ts';
import type { ProvidersConfig } from '../../../activities/providers/config.ts';
import {
  CORE_KEY,
  FAMILY,
  IMAGES_CONFIG_MAP,
  keyOfTransport,
  OWNER_LABEL,
  TYPE_LABEL,
} from '../../../activities/providers/names.ts';
import {
  INFRASTRUCTURE_NAME,
  platformOf,
  SUPPORTED_PLATFORMS,
  wantedProviders,
} from '../../../activities/providers/platform.ts';
import { readRecord, RECORD_GROUP } from '../../../activities/providers/record.ts';
import { typeOf, typesOf } from '../../../activities/providers/revision.ts';
import type { Dependencies } from '../../../activities/shared/dependencies.ts';
import { Infrastructure } from '../../../activities/shared/openshift.ts';
import { STATE_GROUP_LABEL, stateKeyOf } from '../../../activities/shared/state-store.ts';
import { ConfigMap, CustomResourceDefinition, Secret, type TypeName } from '../../../kube/kinds.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { EVERY_WORKFLOW, trigger, type Trigger, type WatchControl } from '../trigger.ts';
import { storedRequestsTrigger } from './clusters.ts';

const RECORD_RETRY_MS = 5000;

const everyWorkflow = (): typeof EVERY_WORKFLOW => EVERY_WORKFLOW;
const named = (name: string): string => `metadata.name=${name}`;

function driftTrigger(kind: TypeName): Trigger {
  return {
    kind,
    labelSelector: OWNER_LABEL,
    metadataOnly: true,
    concerns: ({ metadata }) => [metadata.labels?.[OWNER_LABEL] ?? []].flat(),
  };
}

/** Watches every kind that an inventory names, and tells the other providers when core has moved on. */
function recordTrigger(dependencies: Dependencies, config: ProvidersConfig, control: WatchControl): Trigger {
  const keyOfRecord = (secret: KubeObject): string | undefined => stateKeyOf(secret)?.slice(RECORD_GROUP.length + 1);
  const dependants = [...new Set(SUPPORTED_PLATFORMS.flatMap((platform) => wantedProviders(config, platform)))].filter(
    (key) => key !== CORE_KEY,
  );
  const watched = new Set<string>();
  const retrying = new Set<string>();

  async function watchInventory(key: string): Promise<void> {
    try {
      for (const type of typesOf((await readRecord(dependencies, key)).inventory)) {
        if (!watched.has(typeOf(type))) control.add(driftTrigger(type));
        watched.add(typeOf(type));
      }
    } catch {
      // The workflow reads the same record, and reports why it cannot.
      if (retrying.has(key)) return;
      retrying.add(key);
      setTimeout(() => retrying.delete(key) && void watchInventory(key), RECORD_RETRY_MS).unref();
    }
  }

  return trigger({
    kind: Secret,
    namespace: dependencies.namespace,
    labelSelector: `${STATE_GROUP_LABEL}=${RECORD_GROUP}`,
    metadataOnly: true,
    wakesOnOwnWrites: true,
    concerns: (secret) => (keyOfRecord(secret) === CORE_KEY ? dependants : []),
    observe(secret, isDeleted) {
      const key = keyOfRecord(secret);
      if (key && isDeleted) control.wake(key);
      else if (key) void watchInventory(key);
    },
  });
}

function inputTriggers(dependencies: Dependencies, config: ProvidersConfig): Trigger[] {
  const { namespace, platform, variablesSecret } = config;
  const metadataOnly = true;
  const transports = trigger({
    kind: ConfigMap,
    namespace,
    labelSelector: TYPE_LABEL,
    metadataOnly,
    concerns({ metadata }) {
      const key = keyOfTransport(metadata.labels);
      // Core may be waiting for a release that fits its contract.
      return key === CORE_KEY ? EVERY_WORKFLOW : [key, CORE_KEY];
    },
  });
  const infrastructure = trigger({
    kind: Infrastructure,
    fieldSelector: named(INFRASTRUCTURE_NAME),
    owns: (object) => wantedProviders(config, platformOf(object)),
    concerns: () => [CORE_KEY],
    inputs: platformOf,
  });
  const values = (kind: TypeName, where: string, name: string): Trigger => ({
    kind,
    namespace: where,
    fieldSelector: named(name),
    metadataOnly,
    concerns: everyWorkflow,
  });
  return [
    transports,
    values(ConfigMap, namespace, IMAGES_CONFIG_MAP),
    ...(variablesSecret ? [values(Secret, dependencies.namespace, variablesSecret)] : []),
    ...(platform ? [] : [infrastructure]),
  ];
}

export function providerTriggers(
  dependencies: Dependencies,
  config: ProvidersConfig,
  control: WatchControl,
): Trigger[] {
  const requests = storedRequestsTrigger(dependencies, FAMILY);
  return [
    ...inputTriggers(dependencies, config),
    recordTrigger(dependencies, config, control),
    // One provider's detach changes what the others wait for and publish.
    { ...requests, concerns: (secret) => (requests.concerns?.(secret).length ? EVERY_WORKFLOW : []) },
    trigger({
      kind: CustomResourceDefinition,
      metadataOnly: true,
      concerns: ({ metadata }) =>
        /\.cert-manager\.io$|^clusteroperators\.config\.openshift\.io$/.test(metadata.name) ? EVERY_WORKFLOW : [],
    }),
    // Every provider writes it from what it read of the others, so each write is checked by all.
    trigger({
      kind: ClusterOperator,
      fieldSelector: named(OPERATOR_NAME),
      concerns: everyWorkflow,
      wakesOnOwnWrites: true,
    }),
  ];
}
