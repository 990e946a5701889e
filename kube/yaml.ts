import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type LoadOptions } from 'js-yaml';
import { fromBase64, isRecord, type KubeObject } from './objects.ts';
import { Problem } from './problem.ts';

export const MAX_YAML_BYTES = 32 * 2 ** 20;
export const MAX_YAML_DEPTH = 200;
const MAX_ALIAS_GROWTH = 4 * 2 ** 20;

const INTEGER = /^[-+]?(?:0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+|0[0-7_]*|[1-9][\d_]*)$/;
const DECIMAL = /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/;

const TRUE = /^(?:[yY]|[yY]es|YES|[tT]rue|TRUE|[oO]n|ON)$/;
const FALSE = /^(?:[nN]|[nN]o|NO|[fF]alse|FALSE|[oO]ff|OFF)$/;

/** `read` returns undefined for text that is not of the type. */
function scalar(name: string, read: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => read(text ?? '') !== undefined,
    construct: (text: string | null) => read(text ?? ''),
  });
}

const finite = (value: number): number | undefined => (Number.isFinite(value) ? value : undefined);

function readInteger(text: string): number {
  const magnitude = Number(text.replace(/[-+_]/g, '').replace(/^0(?=\d)/, '0o'));
  return text.startsWith('-') ? 0 - magnitude : magnitude;
}

/** Kubernetes reads YAML 1.1, but without dates and base-60 numbers, and a float needs a digit. */
const KUBERNETES_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', (text) => (/^(?:~|[nN]ull|NULL|)$/.test(text) ? null : undefined)),
    scalar('bool', (text) => (TRUE.test(text) ? true : FALSE.test(text) ? false : undefined)),
    scalar('int', (text) => (INTEGER.test(text) ? finite(readInteger(text)) : undefined)),
    scalar('float', (text) => (DECIMAL.test(text) ? finite(Number(text.replaceAll('_', ''))) : undefined)),
    scalar('merge', (text) => (text === '<<' ? text : undefined)),
  ],
  explicit: [scalar('binary', fromBase64), scalar('timestamp', String)],
});

/** js-yaml 5 refuses a closing bracket in its key's column, which Kubernetes accepts. So this is js-yaml 4. */
const LOAD_OPTIONS = {
  schema: KUBERNETES_SCHEMA,
  maxDepth: MAX_YAML_DEPTH + 5, // It counts a level or two more than there are. The exact check comes after.
  maxTotalMergeKeys: 1_000_000,
} as LoadOptions;

const invalid = (source: string, what: string): Problem => new Problem('Invalid YAML', `${source}: ${what}`);
const TOO_DEEP = `nested deeper than the limit of ${MAX_YAML_DEPTH}`;

/** Aliases can nest a value, even inside itself, and multiply it. So the result is checked as well as the text. */
function checkExpansion(documents: unknown[], textLength: number, source: string): void {
  let room = 2 * textLength + MAX_ALIAS_GROWTH;
  const visit = (value: unknown, depth: number): void => {
    room -= typeof value === 'string' ? value.length + 1 : 1;
    if (room < 0) throw invalid(source, `its aliases add more than the limit of ${MAX_ALIAS_GROWTH / 2 ** 20} MiB`);
    if (typeof value !== 'object' || value === null) return;
    if (depth >= MAX_YAML_DEPTH) throw invalid(source, TOO_DEEP);
    if (!Array.isArray(value)) for (const key in value) room -= key.length;
    for (const item of Object.values(value)) visit(item, depth + 1);
  };
  for (const document of documents) visit(document, 0);
}

function loadDocuments(text: string, source: string): unknown[] {
  try {
    return loadAll(text, undefined, LOAD_OPTIONS);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw invalid(source, 'cannot be parsed');
    const { reason, mark } = error as Partial<YAMLException> & { reason: string };
    // From a quote, colon or tag on, the parser's message repeats the text, which may be a secret.
    const what = reason.includes('maxDepth') ? TOO_DEEP : reason.replace(/( "|: | !).*/s, '');
    if (!mark || mark.position >= text.length)
      throw invalid(source, `line ${text.trimEnd().split('\n').length}: ${what}`);
    throw invalid(source, `line ${mark.line + 1}, column ${mark.column + 1}: ${what}`);
  }
}

/** What `toYamlStream` writes is read many times faster as the JSON that it is. */
function readOwnStream(text: string): unknown[] | undefined {
  if (!text.startsWith('---\n{')) return undefined;
  try {
    return text.split(/^---\n/m).flatMap((part): unknown[] => (part ? [JSON.parse(part)] : []));
  } catch {
    return undefined;
  }
}

/** The documents of a YAML or JSON stream as Kubernetes reads them, without empty ones. `source` names it in errors. */
export function parseYamlDocuments(text: string, source: string): unknown[] {
  if (text.length > MAX_YAML_BYTES) throw invalid(source, `larger than the limit of ${MAX_YAML_BYTES / 2 ** 20} MiB`);
  const documents = readOwnStream(text) ?? loadDocuments(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), source);
  checkExpansion(documents, text.length, source);
  return documents.filter((document) => document !== null);
}

/** The one document of a file, or undefined if it is empty. */
export function parseYaml(text: string, source: string): unknown {
  const documents = parseYamlDocuments(text, source);
  if (documents.length > 1) throw invalid(source, `holds ${documents.length} documents where one is expected`);
  return documents[0];
}

/** The Kubernetes objects in a stream, with each `List` replaced by its items. */
export function parseManifests(text: string, source: string): KubeObject[] {
  return parseYamlDocuments(text, source)
    .flatMap((item): unknown[] =>
      isRecord(item) && item.kind === 'List' && Array.isArray(item.items) ? item.items : [item],
    )
    .map((item, index) => {
      const { apiVersion, kind, metadata } = isRecord(item) ? item : {};
      const fields = { apiVersion, kind, 'metadata.name': isRecord(metadata) && metadata.name };
      const missing = Object.entries(fields).filter(([, value]) => typeof value !== 'string' || value === '');
      if (missing.length === 0) return item as KubeObject;
      throw new Problem(
        'Invalid manifest',
        `${source}: object ${index + 1} lacks ${missing.map(([name]) => name).join(', ')}`,
      );
    });
}

/** A YAML stream of JSON documents, which every dialect reads alike. */
export function toYamlStream(documents: unknown[]): string {
  return documents.map((document) => `---\n${JSON.stringify(document)}\n`).join('');
}
