import { z } from 'zod';
import type { KubeClient } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { isRecord, type KubeObject } from '../../kube/objects.ts';
import { channelSchema, csvSchema } from './config.ts';
import { PackageManifest } from './kinds.ts';
import { PACKAGE } from './names.ts';

/** What a catalog offers for a new install, or why nothing is known. */
export type Offer = { channel: string; startingCSV: string } | { absence: string };

const statusSchema = z.object({ defaultChannel: channelSchema, channels: z.array(z.unknown()) });

export function offerIn(manifests: KubeObject[], source: string): Offer {
  const candidates = manifests.filter(({ status }) => isRecord(status) && status.catalogSource === source);
  for (const candidate of candidates) {
    const status = statusSchema.safeParse(candidate.status).data;
    const entry = status?.channels.filter(isRecord).find(({ name }) => name === status.defaultChannel);
    const startingCSV = csvSchema.safeParse(entry?.currentCSV).data;
    if (status && startingCSV) return { channel: status.defaultChannel, startingCSV };
  }
  return {
    absence:
      candidates.length > 0
        ? `The package ${PACKAGE} in catalog ${source} names no default channel with a current CSV.`
        : `This hub has no package ${PACKAGE} in catalog ${source}.`,
  };
}

/**
 * Asks OLM's package server. That has one object of this name for each catalog, and a get returns any one of them, so
 * they are listed. It cannot be watched, and its objects have no versions.
 */
export async function readOffer(hub: KubeClient, source: string): Promise<Offer> {
  try {
    return offerIn(await hub.list(PackageManifest, { fieldSelector: `metadata.name=${PACKAGE}` }), source);
  } catch (error) {
    if (error instanceof KubeError) return { absence: error.message };
    throw error;
  }
}
