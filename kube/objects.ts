import { hash } from 'node:crypto';

export type StringMap = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFieldsEntry {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** An object as the API server's JSON has it. With only its name filled in, it serves as a reference. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export const FIELD_MANAGER = 'fleetwright';
export const MANAGED_BY_LABEL = 'fleetwright.io/managed-by';

/** `Secret prod/pull-secret`: how messages and status name an object. */
export function describeObject({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

export function ownedBy({ apiVersion, kind, metadata }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true }];
}

export function isDeleting(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isDnsLabel(name: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name);
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRecord(value)) return value;
  const sorted: Record<string, unknown> = {};
  for (const key of Object.keys(value).sort())
    sorted[key === '__proto__' ? `${key}\0` : key] = withSortedKeys(value[key]);
  return sorted;
}

/** A digest of a JSON value that ignores key order. */
export function hashOf(value: unknown): string {
  return hash('sha256', JSON.stringify([withSortedKeys(value)])).slice(0, 32);
}

/** Whether `live` has every value that `wanted` sets. Maps may hold more, as defaulting makes them; lists may not. */
export function isSubset(wanted: unknown, live: unknown): boolean {
  if (Array.isArray(wanted)) {
    if (!Array.isArray(live)) return wanted.length === 0 && live === undefined;
    return wanted.length === live.length && wanted.every((item, index) => isSubset(item, live[index]));
  }
  if (isRecord(wanted)) {
    const fields = live ?? {};
    return isRecord(fields) && Object.entries(wanted).every(([key, value]) => isSubset(value, fields[key]));
  }
  return wanted === undefined || (wanted ?? undefined) === (live ?? undefined);
}

export const toBase64 = (text: string): string => Buffer.from(text).toString('base64');
export const fromBase64 = (encoded: string): string => Buffer.from(encoded, 'base64').toString();

/** Kubernetes keeps whole seconds, so a finer time would never compare equal to the stored one. */
export function timestamp(time: number = Date.now()): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}
