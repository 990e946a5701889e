import type { ProvidersConfig } from '../../../activities/providers/config.ts';
import { createProviderContext } from '../../../activities/providers/context.ts';
import { CORE_KEY, FAMILY, providerOf } from '../../../activities/providers/names.ts';
import { planRevision, type ProviderPlan } from '../../../activities/providers/plan.ts';
import { readPlatform, wantedProviders } from '../../../activities/providers/platform.ts';
import { describeRevision } from '../../../activities/providers/record.ts';
import { INVALID_REQUEST } from '../../../activities/shared/requests.ts';
import { StateStore } from '../../../activities/shared/state-store.ts';
import type { ConfigMap } from '../../../kube/kinds.ts';
import { Problem } from '../../../kube/problem.ts';
import { loadConfig, type Config } from '../../../workers/config.ts';
import { connectHub } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { printable, printResult } from '../terminal.ts';

const MAX_FIELD_LINES = 20;

export interface PlanProviderOptions extends HubOptions, OutputOptions {
  config?: string;
}

export async function loadProvidersConfig(
  file: string | undefined,
): Promise<{ common: Config; config: ProvidersConfig }> {
  if (file === undefined) {
    throw new Problem(INVALID_REQUEST, "a provider's plan depends on the variables and images in the config", {
      nextAction: 'Name the config file with --config.',
    });
  }
  const common = await loadConfig(file);
  const enabled = common.families.find(({ family }) => family.name === FAMILY);
  if (!enabled) throw new Problem('Invalid config', `${file} has no providers section`);
  return { common, config: enabled.config as ProvidersConfig };
}

function changeLines({ changes, unchanged, irreversible, from, to }: ProviderPlan): string[] {
  if (changes.length === 0) return ['No changes.'];
  const lines = changes.flatMap(({ action, object, fields = [] }) => [
    `  ${action} ${object}${action === 'keep' ? ' (no longer in the release)' : ''}`,
    ...fields.slice(0, MAX_FIELD_LINES).map((field) => `      ${field}`),
    ...(fields.length > MAX_FIELD_LINES ? [`      and ${fields.length - MAX_FIELD_LINES} more; see -o json`] : []),
  ]);
  const counts = [...new Set(changes.map(({ action }) => action))].map(
    (action) => `${changes.filter((change) => change.action === action).length} to ${action}`,
  );
  const warning = `If ${to?.id ?? ''} fails it cannot be rolled back: it changes the versions of ${irreversible.join(', ')}.`;
  return [
    ...lines,
    `${[...counts, `${unchanged} unchanged`].join(', ')}.`,
    ...(from && irreversible.length > 0 ? [warning] : []),
  ];
}

function planText(plan: ProviderPlan): string {
  const { id, from, to, obstacle, heldBy } = plan;
  return [
    `${id}: ${from ? describeRevision(from) : 'not installed'}${to && to.id !== from?.id ? ` -> ${describeRevision(to)}` : ''}`,
    ...(to ? changeLines(plan) : []),
    ...(obstacle ? [`${obstacle.cause ?? ''}: ${obstacle.message ?? ''}`, obstacle.nextAction ?? []].flat() : []),
    ...(heldBy ? [`A ${heldBy} holds it. To go on: fleetwright resume ${id}`] : []),
  ]
    .map(printable)
    .join('\n');
}

/** Plans the release in the provider's ConfigMaps, or the one in `instead`. Fails if it would be refused. */
export async function planProvider(target: string, options: PlanProviderOptions, instead?: ConfigMap): Promise<void> {
  const key = target.startsWith(`${FAMILY}:`) ? target.slice(FAMILY.length + 1) : '';
  const provider = providerOf(key);
  if (!provider)
    throw new Problem(INVALID_REQUEST, `${JSON.stringify(target)} is not an id such as ${FAMILY}:${CORE_KEY}`);
  const { common, config } = await loadProvidersConfig(options.config);
  const { namespace, clusterSelector } = common;
  const hub = await connectHub(options);
  if (!wantedProviders(config, await readPlatform(hub, config)).includes(key)) {
    throw new Problem(INVALID_REQUEST, `neither the platform nor the config asks for ${target}`, {
      nextAction: 'Set providers.platform, or name it in providers.infrastructure, bootstrap or controlPlane.',
    });
  }

  const store = new StateStore(hub, namespace);
  const context = createProviderContext({ hub, store, namespace, clusterSelector }, config);
  const plan = await planRevision(context, provider, instead);
  printResult(options, plan, () => planText(plan));
  if (plan.obstacle && plan.obstacle.kind !== 'core') process.exitCode = 1;
}
