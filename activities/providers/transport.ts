import { gunzipSync, gzipSync } from 'node:zlib';
import { Decompress } from 'fzstd';
import type { ConfigMap } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';

/** For all of one provider's ConfigMaps together. The largest releases are under 2 MiB. */
export const MAX_COMPONENTS_BYTES = 16 * 2 ** 20;
export const COMPRESSED_ANNOTATION = 'provider.cluster.x-k8s.io/compressed';

const MAX_CONFIG_MAP_BYTES = 2 ** 20;
/** Fits in the annotation that `kubectl apply` keeps. */
const MAX_PLAIN_BYTES = 128 * 1024;
const MAX_ZSTD_WINDOW_TRAFFIC = 8 * 2 ** 30;

export function tooLarge(source: string): Problem {
  const message = `${source}: the components are larger than the limit of ${MAX_COMPONENTS_BYTES / 2 ** 20} MiB`;
  return new Problem('Components too large', message, { blockedBy: source });
}

function unzstd(packed: Buffer): Buffer {
  const blocks: Buffer[] = [];
  let [size, traffic] = [0, 0];
  const stream = new Decompress((block) => {
    // The decoder shifts its whole window after each block, so a tiny input can ask for hours of copying.
    traffic += (stream as unknown as { s?: { w?: Uint8Array } }).s?.w?.length ?? 0;
    size += block.length;
    if (size > MAX_COMPONENTS_BYTES || traffic > MAX_ZSTD_WINDOW_TRAFFIC)
      throw Object.assign(new RangeError(), { code: 'ERR_BUFFER_TOO_LARGE' });
    blocks.push(Buffer.from(block));
  });
  stream.push(packed, true);
  return Buffer.concat(blocks);
}

/** The YAML in a transport ConfigMap. Stops unpacking at the limit. */
export function unpackComponents(configMap: ConfigMap): string {
  const source = describeObject(configMap);
  const invalid = (why: string): Problem =>
    new Problem('Invalid transport ConfigMap', `${source} ${why}`, {
      blockedBy: source,
      nextAction: 'Load the release again with fleetwright load-provider.',
    });
  const { 'components-zstd': zstd, components: gzip } = configMap.binaryData ?? {};
  const encoded = zstd ?? gzip;
  if (encoded === undefined) {
    if (configMap.data?.components !== undefined) return configMap.data.components;
    throw invalid('has none of data.components, binaryData.components and binaryData.components-zstd');
  }
  try {
    const packed = Buffer.from(encoded, 'base64');
    const bytes = zstd === undefined ? gunzipSync(packed, { maxOutputLength: MAX_COMPONENTS_BYTES }) : unzstd(packed);
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(source);
    throw invalid(`does not hold ${zstd === undefined ? 'gzip' : 'zstd'}-compressed UTF-8 text`);
  }
}

/** `configMap` with the components added, gzipped if they are large. `source` names them in errors. */
export function packComponents(configMap: ConfigMap, components: string, source: string): ConfigMap {
  const size = Buffer.byteLength(components);
  if (size > MAX_COMPONENTS_BYTES) throw tooLarge(source);
  if (size <= MAX_PLAIN_BYTES) return { ...configMap, data: { ...configMap.data, components } };

  const packed = gzipSync(components);
  if (packed.length + Buffer.byteLength(configMap.data?.metadata ?? '') > MAX_CONFIG_MAP_BYTES) {
    throw new Problem('Components too large', `${source}: even gzipped it exceeds a ConfigMap's 1 MiB`, {
      nextAction: 'Split it over several ConfigMaps with the same labels.',
    });
  }
  return {
    ...configMap,
    metadata: { ...configMap.metadata, annotations: { [COMPRESSED_ANNOTATION]: 'true' } },
    binaryData: { components: packed.toString('base64') },
  };
}
