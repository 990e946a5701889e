import { randomBytes } from 'node:crypto';
import type { KubeClient } from './client.ts';
import { Event } from './kinds.ts';
import { FIELD_MANAGER, timestamp, type KubeObject } from './objects.ts';

const MAX_MESSAGE_LENGTH = 1024;

export interface EventText {
  type?: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Records an Event about an object. Events are a courtesy, so failing to record one fails nothing. */
export async function recordEvent(
  client: KubeClient,
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
  { type = 'Normal', reason, message }: EventText,
): Promise<void> {
  const prefix = name
    .slice(0, 200)
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
  const now = timestamp();
  await client
    .create({
      ...Event.named(`${prefix}.${randomBytes(8).toString('hex')}`, namespace ?? 'default'),
      involvedObject: { apiVersion, kind, name, namespace, uid },
      source: { component: FIELD_MANAGER },
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    })
    .catch(() => undefined);
}
