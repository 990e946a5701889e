import { z } from 'zod';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { validate } from '../../kube/validation.ts';
import type { ManagedCluster, ManifestWork } from '../shared/ocm.ts';
import { channelSchema, csvSchema, sourceSchema, type HubInstallConfig } from './config.ts';
import { isCreateOnly, manifestIn, type Works } from './delivery.ts';
import { isClaimed, operatorReportOf, reportOf } from './feedback.ts';
import { CHANNEL_ANNOTATION, PIN_ANNOTATION, RELEASE_CATALOG, SOURCE_ANNOTATION, SUBSCRIPTION } from './names.ts';
import type { Offer } from './package.ts';
import { isOlder } from './versions.ts';

const pinSchema = z.object({
  channel: channelSchema,
  source: sourceSchema.default(RELEASE_CATALOG),
  startingCSV: csvSchema.optional().catch(undefined),
});

/** Where one hub's operator comes from. */
export type Pin = z.infer<typeof pinSchema>;

export interface PinInputs extends Works {
  cluster: ManagedCluster;
  config: HubInstallConfig;
  offer: () => Promise<Offer>;
}

function recordedPin({ metadata }: ManagedCluster): Pin | undefined {
  try {
    return pinSchema.parse(JSON.parse(metadata.annotations?.[PIN_ANNOTATION] ?? ''));
  } catch {
    return undefined;
  }
}

/** The pin as last written: on the ManagedCluster, or else in a work from before there was a record. */
export function storedPin(cluster: ManagedCluster, work: ManifestWork | undefined): Pin | undefined {
  return recordedPin(cluster) ?? pinSchema.safeParse(manifestIn(work, SUBSCRIPTION)?.spec).data;
}

export const isSameOrigin = (a: Pin, b: Pin): boolean => a.channel === b.channel && a.source === b.source;

function existingPin({ cluster, config, operatorWork, hubWork }: PinInputs): Pin | undefined {
  const stored = storedPin(cluster, operatorWork);
  if (!stored && cluster.metadata.annotations?.[PIN_ANNOTATION] !== undefined) {
    throw new Problem('Channel pin unreadable', `annotation ${PIN_ANNOTATION} is not JSON that names a channel`, {
      blockedBy: describeObject(cluster),
      nextAction: 'Restore it, or remove it to pin the cluster afresh.',
    });
  }
  // A Subscription that was there before the work keeps its channel when it is taken over.
  const found =
    isCreateOnly(operatorWork, SUBSCRIPTION) &&
    isClaimed(cluster, operatorWork, SUBSCRIPTION) &&
    pinSchema.safeParse(reportOf(operatorWork, SUBSCRIPTION)).data;
  if (found && stored && !isSameOrigin(found, stored)) return found;
  // A pin from which OLM could never install protects nothing, so a corrected config replaces it.
  const operator = operatorReportOf(operatorWork);
  const neverResolved = operator?.isUnresolvable && !operator.installedCSV && !operator.state && !hubWork;
  return neverResolved && config.channel ? undefined : stored;
}

/**
 * What the cluster is to run: what its annotations ask for, else what it is pinned to, else the config's channel, else
 * the catalog's default.
 */
export async function choosePin(inputs: PinInputs): Promise<Pin | { absence: string }> {
  const { cluster, config, operatorWork } = inputs;
  const blockedBy = describeObject(cluster);
  const requested = (annotation: string, schema: z.ZodString): string | undefined =>
    validate(schema.optional(), cluster.metadata.annotations?.[annotation]?.trim() || undefined, {
      reason: 'Invalid annotation',
      source: `annotation ${annotation}`,
      blockedBy,
      nextAction: 'Correct or remove the annotation.',
    });
  const channel = requested(CHANNEL_ANNOTATION, channelSchema);
  const source = requested(SOURCE_ANNOTATION, sourceSchema);

  const existing = existingPin(inputs);
  const base = existing ?? {
    channel: config.channel,
    source: config.source,
    startingCSV: config.startingCSV,
  };
  const wanted = { channel: channel ?? base.channel, source: source ?? base.source };
  if (wanted.channel === undefined) {
    const offer = await inputs.offer();
    return 'absence' in offer
      ? offer
      : { channel: offer.channel, source: wanted.source, startingCSV: offer.startingCSV };
  }
  const staysInChannel = wanted.channel === base.channel;
  const { uid, state, installedCSV = '' } = reportOf(operatorWork, SUBSCRIPTION);
  // Feedback lapses with every write of the work. Until it is back, the pinned release may be the installed one.
  if (existing && (uid ?? state) === undefined && isOlder(wanted.channel, existing.channel)) {
    throw new Problem(
      'Downgrade refused',
      `annotation ${CHANNEL_ANNOTATION} asks for ${wanted.channel}, but ${existing.channel} may be installed and OLM cannot go back`,
      { blockedBy, nextAction: 'Correct the annotation, or remove it until the agent has reported what is installed.' },
    );
  }
  if (!staysInChannel && isOlder(wanted.channel, installedCSV)) {
    throw new Problem(
      'Downgrade refused',
      `annotation ${CHANNEL_ANNOTATION} asks for ${wanted.channel}, but ${installedCSV} is installed and OLM cannot go back`,
      { blockedBy, nextAction: 'Correct or remove the annotation.' },
    );
  }
  return { channel: wanted.channel, source: wanted.source, startingCSV: staysInChannel ? base.startingCSV : undefined };
}
