import fc from 'fast-check';
import { substitute } from '../../activities/providers/substitute.ts';
import { holds } from '../support/property.js';

const VARIABLES = new Map(Object.entries({ A: 'AB.cd.ef', P: 'x/y/x', N: '-2', EMPTY: '', INNER: '${A}$&', É: 'é' }));
const expand = (template, variables = VARIABLES) => substitute(template, variables);

test.each([
  ['${A} ${A:-d} ${A:+d}', 'AB.cd.ef AB.cd.ef AB.cd.ef'],
  ['${A:40}${EMPTY}${U:=}', ''],
  ['$A $(A) ^(a)$1 $', '$A $(A) ^(a)$1 $'],
  ['$$ $${A} $$${A}', '$ ${A} $AB.cd.ef'],
  ['${U=d}${U:=d}${U:-d}${U:?d}${U:+d}${EMPTY:=d}', 'dddddd'],
  ['${U:=:8443} ${U:=""}', ':8443 ""'],
  ['${U:-<${P}>} ${U:-${V:-${A^^}}}', '<x/y/x> AB.CD.EF'],
  ['${#A} ${#É}', '8 2'],
  ['${P^} ${A^^} ${A,} ${A,,}', 'X/y/x AB.CD.EF aB.cd.ef ab.cd.ef'],
  ['${A:3} ${A:3:2} ${A:${N}} ${A:${N}:1}', 'cd.ef cd ef e'],
  ['${A: -2}', 'AB.cd.ef'],
  ['${A#*.} ${A##*.} ${A%.*} ${A%%.*}', 'cd.ef ef AB.cd AB'],
  ['${A#[A-B]?} ${A#[^A]} ${P##*/} ${A#[} ${A%[a-z]}', '.cd.ef AB.cd.ef x AB.cd.ef AB.cd.ef'],
  ['${P/x/z} ${P//x/z} ${P/x/}', 'z/y/x z/y/z /y/x'],
  ['${P/#x/k/v: x}', 'k/v: x/y/x'],
  ['${P/%x/z} ${P//\\//-}', 'x/y/z x-y-x'],
  ['${P/#x/} ${P/%x/} ${P/*/z}', 'x/y/x x/y/x x/y/x'],
  ['${U/#arn/role: arn}', ''],
  ['${INNER} ${P/x/${INNER}}', '${A}$& ${A}$&/y/x'],
  ['\\/ \\\\ ${U:-\\/}', '\\/ \\\\ \\/'],
])('%s expands to %j', (template, text) => {
  expect(expand(template)).toEqual({ text, used: expect.any(Set), missing: new Set() });
});

test.each(['${}', '${A', '${ A }', '${U-d}', '${U+d}', '${P/x}', '${A:2:-1}', '${A#}', '${A#a${P}}', '${U:-d'])(
  '%s is refused with its line',
  (expression) => {
    expect(expand(`a\nb: ${expression}\n`).fault).toMatchObject({ line: 2 });
  },
);

test('unset variables without a default are all reported, but not those in a default that is not used', () => {
  expect([...expand('${KEY} ${B^^} ${#C} ${U:-${D}} ${A:-${E}} $${F}').missing]).toEqual(['KEY', 'B', 'C', 'D']);
});

test('the process environment is never read', () => {
  expect(expand('${PATH}${constructor}')).toMatchObject({ text: '', missing: new Set(['PATH', 'constructor']) });
});

test.each([
  ['nesting', '${U:-'.repeat(5000)],
  ['growth by replacement', '${X//x/${X//x/${X}}}'],
  ['growth by repetition', '${X}'.repeat(10_000)],
  ['a pattern', `\${X#${'*x'.repeat(10_000)}}`],
])('runaway %s is refused', (_, template) => {
  expect(expand(template, new Map([['X', 'x'.repeat(1000)]])).fault.why).toMatch(/limit|too long/);
});

test('an unclosed expression in a large document is refused', () => {
  expect(expand(`\${U:-${'a'.repeat(3_000_000)}`).fault.why).toMatch(/closing brace/);
});

test('any text survives once its dollars are doubled, and any value is put in as it is', () => {
  holds(fc.string({ unit: fc.constantFrom(...'${}:=/\\#%A \n') }), (text) => {
    expect(expand(text.split('$').join('$$')).text).toBe(text);
    expect(expand('<${V}>', new Map([['V', text]])).text).toBe(`<${text}>`);
  });
});

test('no template makes it throw', () => {
  holds(fc.array(fc.constantFrom('${', '${A', '}', '}', ...':=-/\\#%^,*[]2$')), (parts) => {
    expect(typeof expand(parts.join('')).text).toBe('string');
  });
});
