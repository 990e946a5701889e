import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { hasStatus, KubeError } from '../../kube/errors.ts';
import { Secret } from '../../kube/kinds.ts';
import { describeObject, FIELD_MANAGER, hashOf, MANAGED_BY_LABEL, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';

const FORMAT = '1';
const CHUNK_BYTES = 768 * 1024;
const SECRET_TYPE = 'fleetwright.io/state';

/** On a record's first Secret: the part of its key before the first slash. */
export const STATE_GROUP_LABEL = 'fleetwright.io/state';
const CHUNK_OF_LABEL = 'fleetwright.io/chunk-of';
const KEY_ANNOTATION = 'fleetwright.io/key';
const FORMAT_ANNOTATION = 'fleetwright.io/format';
const CHUNKS_ANNOTATION = 'fleetwright.io/chunks';

interface Stored {
  head: Secret;
  chunks: Secret[];
  json: string;
}

/** The key of the record whose first Secret this is. */
export function stateKeyOf(head: KubeObject): string | undefined {
  return head.metadata.annotations?.[KEY_ANNOTATION];
}

/**
 * JSON records, gzipped into Secrets in Fleetwright's own namespace. Keys look like `group/name`. A large record
 * continues in further Secrets, which are written first under fresh names, so a reader never sees half an update.
 */
export class StateStore {
  constructor(
    private readonly hub: KubeClient,
    private readonly namespace: string,
  ) {}

  async read<T>(key: string): Promise<T | undefined> {
    const stored = await retryOnConflict(() => this.load(key));
    return stored && (JSON.parse(stored.json) as T);
  }

  /** Stores what `change` returns, or removes the record for undefined. `change` runs again after a concurrent write. */
  async update<T, Result extends T | undefined = T>(
    key: string,
    change: (current: T | undefined) => Result,
  ): Promise<Result> {
    return retryOnConflict(async () => {
      const stored = await this.load(key);
      const value = change(stored && (JSON.parse(stored.json) as T));
      const json = value === undefined ? undefined : JSON.stringify(value);
      if (json === stored?.json) return value;

      if (json !== undefined) await this.save(key, json, stored?.head);
      else if (stored) await this.hub.delete(stored.head, { unchanged: true });
      await Promise.all((stored?.chunks ?? []).map((chunk) => this.hub.delete(chunk)));
      return value;
    });
  }

  async delete(key: string): Promise<void> {
    await this.update(key, () => undefined);
  }

  /** Every record of a group, in one request where each fits a single Secret. */
  async readAll<T>(group: string): Promise<T[]> {
    const heads = await this.hub.list(Secret, {
      namespace: this.namespace,
      labelSelector: `${STATE_GROUP_LABEL}=${group}`,
    });
    return Promise.all(
      heads.map(async (head) => JSON.parse((await this.assemble(stateKeyOf(head) ?? '', head)).json) as T),
    );
  }

  async keys(group: string): Promise<string[]> {
    const options = { namespace: this.namespace, labelSelector: `${STATE_GROUP_LABEL}=${group}`, metadataOnly: true };
    return (await this.hub.list(Secret, options)).flatMap((head) => stateKeyOf(head) ?? []);
  }

  private headOf(key: string): Secret {
    return Secret.named(`state-${hashOf(key)}`, this.namespace);
  }

  private async load(key: string): Promise<Stored | undefined> {
    const head = await this.hub.get(this.headOf(key));
    return head && this.assemble(key, head);
  }

  private async assemble(key: string, head: Secret): Promise<Stored> {
    const unreadable = (why: string, nextAction: string): Problem =>
      new Problem('Stored state unreadable', `the record ${key} ${why}`, {
        blockedBy: describeObject(head),
        nextAction,
      });
    const { [FORMAT_ANNOTATION]: format, [CHUNKS_ANNOTATION]: names } = head.metadata.annotations ?? {};
    if (format !== FORMAT)
      throw unreadable(`has format ${format ?? 'none'}`, 'Run the release that wrote it, or a later one.');

    const found = await Promise.all(
      (names ? names.split(',') : []).map((name) => this.hub.get(Secret.named(name, this.namespace))),
    );
    const chunks = found.filter((chunk) => chunk !== undefined);
    if (
      chunks.length < found.length &&
      (await this.hub.get(head))?.metadata.resourceVersion !== head.metadata.resourceVersion
    ) {
      throw new KubeError(409, 'Write conflict', `the record ${key} changed while it was read`);
    }
    const packed = Buffer.concat([head, ...chunks].map((secret) => Buffer.from(secret.data?.chunk ?? '', 'base64')));
    const json = await promisify(gunzip)(packed).catch(() => undefined);
    if (!json?.length) throw unreadable('is damaged or incomplete', 'Restore its Secrets from a backup.');
    return { head, chunks, json: json.toString() };
  }

  private async save(key: string, json: string, previous: Secret | undefined): Promise<void> {
    const packed = await promisify(gzip)(json);
    const { name } = this.headOf(key).metadata;
    const secret = (index: number, secretName: string, labels: object): Secret => ({
      ...Secret.named(secretName, this.namespace, { labels: { [MANAGED_BY_LABEL]: FIELD_MANAGER, ...labels } }),
      type: SECRET_TYPE,
      data: { chunk: packed.toString('base64', index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES) },
    });

    const chunks: Secret[] = [];
    for (let index = 1; index * CHUNK_BYTES < packed.length; index++) {
      const chunkName = `${name}-${randomBytes(6).toString('hex')}`;
      chunks.push(await this.hub.create(secret(index, chunkName, { [CHUNK_OF_LABEL]: name })));
    }
    const head = secret(0, name, { [STATE_GROUP_LABEL]: key.split('/')[0] });
    head.metadata.resourceVersion = previous?.metadata.resourceVersion;
    head.metadata.annotations = {
      [KEY_ANNOTATION]: key,
      [FORMAT_ANNOTATION]: FORMAT,
      [CHUNKS_ANNOTATION]: chunks.map((chunk) => chunk.metadata.name).join(','),
    };
    try {
      await (previous ? this.hub.replace(head) : this.hub.create(head));
    } catch (error) {
      // After any other failure the write may have landed, and its chunks must stay.
      if (hasStatus(error, 409)) await Promise.all(chunks.map((chunk) => this.hub.delete(chunk)));
      throw error;
    }
  }
}
