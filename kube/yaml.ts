import { Composer, CST, LineCounter, Parser, type ScalarTag, type Tags } from 'yaml';
import { isRecord, type KubeObject } from './objects.ts';
import { Problem } from './problem.ts';

export const MAX_YAML_BYTES = 32 * 1024 * 1024;
export const MAX_YAML_DEPTH = 200;
const MAX_ALIAS_EXPANSIONS = 10_000;

const DECIMAL_FLOAT = /^[-+]?(?:\.[0-9][0-9_]*|[0-9][0-9_]*(?:\.[0-9_]*)?)(?:[eE][-+]?[0-9]+)?$/;

/** Kubernetes reads YAML 1.1, but without dates and base-60 numbers, and a float needs a digit. */
function kubernetesTags(tags: Tags): Tags {
  const kept = tags.filter(
    (tag) => typeof tag === 'string' || !(/:(timestamp|float)$/.test(tag.tag) || tag.format === 'TIME'),
  );
  const float: ScalarTag = {
    tag: 'tag:yaml.org,2002:float',
    default: true,
    test: DECIMAL_FLOAT,
    resolve: (text) => Number(text.replaceAll('_', '')),
  };
  const octal: ScalarTag = {
    tag: 'tag:yaml.org,2002:int',
    default: true,
    test: /^0o[0-7]+$/,
    resolve: (text) => Number(text),
  };
  return [...kept, octal, float];
}

const invalid = (source: string, what: string): Problem => new Problem('Invalid YAML', `${source}: ${what}`);
const tooDeep = (source: string): Problem => invalid(source, `nested deeper than the limit of ${MAX_YAML_DEPTH}`);

/** Anchors can also nest a value, even inside itself, so the result is checked as well as the text. */
function checkDepth(value: unknown, source: string, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth >= MAX_YAML_DEPTH) throw tooDeep(source);
  for (const item of Object.values(value)) checkDepth(item, source, depth + 1);
}

function checkTokenDepth(token: CST.Token | null | undefined, source: string, depth = 0): void {
  if (token?.type === 'document') checkTokenDepth(token.value, source);
  if (!CST.isCollection(token)) return;
  if (depth >= MAX_YAML_DEPTH) throw tooDeep(source);
  for (const { key, value } of token.items) for (const child of [key, value]) checkTokenDepth(child, source, depth + 1);
}

function composeDocuments(text: string, source: string): unknown[] {
  const lines = new LineCounter();
  const tokens = [...new Parser(lines.addNewLine).parse(text)];
  for (const token of tokens) checkTokenDepth(token, source);
  const composer = new Composer({ version: '1.1', customTags: kubernetesTags, stringKeys: false, logLevel: 'silent' });
  return [...composer.compose(tokens)].map((document): unknown => {
    const [error] = document.errors;
    if (error) {
      // After a colon the parser's message quotes the text, which may be a secret.
      const { line, col } = lines.linePos(error.pos[0]);
      throw invalid(source, `line ${line}, column ${col}: ${error.message.replace(/: .*/s, '')}`);
    }
    try {
      return document.toJS({ maxAliasCount: MAX_ALIAS_EXPANSIONS });
    } catch {
      const { line } = lines.linePos(document.range[0]);
      throw invalid(source, `the document at line ${line} has an undefined alias, a bad merge or too many aliases`);
    }
  });
}

/** What `toYamlStream` writes is read a hundred times faster as the JSON that it is. */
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
  const documents =
    readOwnStream(text) ?? composeDocuments(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), source);
  for (const document of documents) checkDepth(document, source);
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
