export const FAMILY = 'observability';

/** Workflow keys that no cluster can have. */
export const GLOBAL_KEY = '_global';
export const HUB_KEY = '_hub';

export const OPT_OUT_ANNOTATION = 'fleetwright.io/detach-observability';
export const SHARED_WITH_ANNOTATION = 'fleetwright.io/shared-with';
export const MANUAL_INSTALL_ANNOTATION = 'addon.open-cluster-management.io/disable-automatic-installation';
export const REGISTRIES_ANNOTATION = 'open-cluster-management.io/image-registries';
export const ADDON_NAME_LABEL = 'open-cluster-management.io/addon-name';

export const HUB_NAMESPACE = 'open-cluster-management-observability';
/** The name under which the hub reports its own metrics. */
export const HUB_CLUSTER_NAME = 'local-cluster';

export const ADDON_NAME = 'observability-controller';
export const AGENT_RESOURCE_NAME = 'observability-addon';
export const AGENT_FINALIZER = 'observability.open-cluster-management.io/addon-cleanup';
export const AGENT_NAME = 'endpoint-observability-operator';
export const AGENT_ACCOUNT = `${AGENT_NAME}-sa`;
export const AGENT_ROLE = `open-cluster-management:${AGENT_NAME}`;
export const AGENT_BINDING = `${AGENT_ROLE}-rb`;
export const AGGREGATED_ROLE = 'aggregate-observabilityaddons-edit';

export const SETTINGS_ROLE = 'endpoint-observability-mco-role';
export const REPORTING_ROLE = 'endpoint-observability-res-role';
export const LEGACY_ROLE = 'endpoint-observability-role';
export const SETTINGS_BINDING_SUFFIX = '-endpoint-observability-mco-rolebinding';
export const REPORTING_BINDING = 'endpoint-observability-res-rolebinding';

export const SERVER_CA = 'observability-server-ca-certs';
export const CLIENT_CA = 'observability-client-ca-certs';
export const ALLOWLIST = 'observability-metrics-allowlist';
export const CUSTOM_ALLOWLIST = 'observability-metrics-custom-allowlist';
export const ALERTMANAGER_ACCESSOR = 'observability-alertmanager-accessor';
export const THANOS_SERVICE = 'observability-observatorium-api';
export const GO_OPERATOR = 'multicluster-observability-operator';

export const TRUST_SECRET = 'observability-managed-cluster-certs';
export const HUB_INFO_SECRET = 'hub-info-secret';
export const IMAGE_LIST = 'images-list';
export const CLIENT_CERTIFICATE = `${ADDON_NAME}-open-cluster-management.io-observability-signer-client-cert`;

/** State store records. They are apart because the second concerns only clusters with no config of their own. */
export const INPUTS_RECORD = `${FAMILY}/inputs`;
export const DEFAULT_CONFIG_RECORD = `${FAMILY}/default-config`;

export const workNameOf = (cluster: string): string => `${cluster}-observability`;
