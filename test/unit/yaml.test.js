import fc from 'fast-check';
import { stringify } from 'yaml';
import { parseManifests, parseYaml, parseYamlDocuments, toYamlStream } from '../../kube/yaml.ts';
import { holds } from '../support/property.js';

const plain = (value) => JSON.parse(JSON.stringify(value));
const documents = fc
  .array(fc.dictionary(fc.stringMatching(/^[a-m]{1,5}$/), fc.jsonValue({ maxDepth: 3 })), { maxLength: 3 })
  .map(plain);

test.each([
  ['yes', true],
  ['off', false],
  ['y', true],
  ['0644', 420],
  ['0o17', 15],
  ['0x1F', 31],
  ['1_000', 1000],
  ['-0x10', -16],
  ['089', 89],
  ['1e999', '1e999'],
  ['0x_', '0x_'],
  ['[\n  a,\n  b\n]', ['a', 'b']],
  ['\n  a: {\n    b: 1\n  }', { a: { b: 1 } }],
  ['"a\nb"', 'a b'],
  ['!!str 12', '12'],
  ['!!binary aGk=', 'hi'],
  ['1.5', 1.5],
  ['1e3', 1000],
  ['2024-01-02', '2024-01-02'],
  ['12:30', '12:30'],
  ['.', '.'],
  ['e3', 'e3'],
  ['1.2.3', '1.2.3'],
  ['~', null],
  ['{<<: {a: 1, b: 1}, b: 2}', { a: 1, b: 2 }],
])('%s reads as Kubernetes reads it', (text, value) => {
  expect(parseYaml(`key: ${text}`, 'file')).toEqual({ key: value });
});

test('what is written reads back the same, by the fast path and the full parser', () => {
  holds(documents, (values) => {
    expect(plain(parseYamlDocuments(toYamlStream(values), 'file'))).toEqual(values);
    expect(plain(parseYamlDocuments(`# comment\n${toYamlStream(values)}`, 'file'))).toEqual(values);
  });
});

test('a BOM, CRLF, comments and empty documents change nothing', () => {
  holds(documents, (values) => {
    const texts = values.map((value) => stringify(value, { version: '1.1', defaultStringType: 'QUOTE_DOUBLE' }));
    const saved = `\uFEFF# saved on Windows\n---\n${texts.join('--- # next\n\n---  \n')}---\n`.replaceAll('\n', '\r\n');
    expect(plain(parseYamlDocuments(saved, 'file'))).toEqual(values);
  });
});

test('any text is either read or refused with a Problem', () => {
  holds(fc.string({ unit: fc.constantFrom(...'-?:,[]{}#&*!|>\'"%@` \n\ta1') }), (text) => {
    try {
      expect(parseYamlDocuments(text, 'file')).toEqual(expect.any(Array));
    } catch (error) {
      expect(error.reason).toBe('Invalid YAML');
    }
  });
});

const bomb = Array.from(
  { length: 12 },
  (_, level) => `a${level}: &a${level} [${level === 0 ? 'x' : Array(9).fill(`*a${level - 1}`)}]`,
).join('\n');

test.each([
  ['a: 1\npassword: "hunter2\n', /^file: line 2: [a-z ]+$/],
  ['a: |hunter2', /line 1, column \d+: [a-z ]+$/],
  ['[a] hunter2', /^(?!.*hunter2)/],
  ['a: 1\na: 2', /line 2.*duplicated mapping key/],
  ['a: 1\n---\nb: 2', /holds 2 documents/],
  ['['.repeat(100_000), /nested deeper/],
  ['a: &a [*a]', /nested deeper/],
  [bomb, /aliases add more than the limit/],
  [`a: &a ${'x'.repeat(2 ** 20)}\nb: [${Array(9).fill('*a')}]`, /aliases add more than the limit/],
  ['a: *hunter2', /alias$/],
  ['a: !hunter2 b', /tag$/],
  ['a'.repeat(33 * 2 ** 20), /larger than the limit/],
])('bad input %# is refused with its cause', (text, message) => {
  expect(() => parseYaml(text, 'file')).toThrow(message);
});

test('manifests come out of a List, and an incomplete one is named', () => {
  const item = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
  expect(parseManifests(JSON.stringify({ kind: 'List', items: [item] }), 'file')).toEqual([item]);
  expect(() => parseManifests('kind: ConfigMap', 'file')).toThrow('file: object 1 lacks apiVersion, metadata.name');
});
