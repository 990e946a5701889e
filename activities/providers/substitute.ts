import { BadExpression, EXPANSIONS, MAX_EXPANSION_LENGTH, requireShort } from './expansions.ts';

const MAX_NESTING = 32;
const MAX_GROWTH = 4 * MAX_EXPANSION_LENGTH;

const NAME = /[\p{L}\p{Nd}_]+/uy;
const DEFAULT_OPERATOR = /=|:[-=?+]/y;
const OPERATOR = /:|\^\^?|,,?|##?|%%?|\/[/#%]?/y;
const TEXT = /(?:(?!\$\{)[^}])+/y;
const OFFSET_TEXT = /(?:(?!\$\{)[^:}])+/y;
const PATTERN_TEXT = /(?:\\[\\/]|\$\$|(?!\$\{)[^/\n])+/y;
const REPLACEMENT_TEXT = /(?:\$\$|(?!\$\{)[^}])+/y;

interface Expression {
  name: string;
  operator: keyof typeof EXPANSIONS | 'default';
  args: (string | Expression)[];
}

/** Reads one `${…}` expression, starting just after its brace. */
class ExpressionReader {
  constructor(
    private readonly template: string,
    public position: number,
  ) {}

  expression(depth = 0): Expression {
    if (depth > MAX_NESTING) throw new BadExpression(`it is nested deeper than the limit of ${MAX_NESTING}`);
    const isLength = this.take(/#/y) !== undefined;
    const name = this.expect(NAME, 'a variable name');
    const operation = isLength ? { operator: 'length' as const, args: [] } : this.operation(depth);
    this.expect(/\}/y, 'a closing brace');
    return { name, ...operation };
  }

  private operation(depth: number): Omit<Expression, 'name'> {
    const args: Expression['args'] = [];
    const add = (text: RegExp, hasEscapes = false): void => {
      if (this.take(/\$\{/y)) return void args.push(this.expression(depth + 1));
      const literal = this.expect(text, 'an argument or a closing brace');
      args.push(hasEscapes ? literal.replace(/\\([\\/])|\$(\$)/g, '$1$2') : literal);
    };
    const isClosing = (): boolean => this.template[this.position] === '}';

    if (this.take(DEFAULT_OPERATOR)) {
      while (!isClosing()) add(TEXT);
      return { operator: 'default', args };
    }
    const operator = (this.take(OPERATOR) ?? '') as keyof typeof EXPANSIONS;
    if (operator === ':') {
      add(OFFSET_TEXT);
      if (this.take(/:/y)) add(TEXT);
    } else if (operator.startsWith('/')) {
      add(PATTERN_TEXT, true);
      this.expect(/\/+/y, 'a slash before the replacement');
      if (!isClosing()) add(REPLACEMENT_TEXT, true);
    } else if (/^[#%]/.test(operator)) {
      add(TEXT);
    }
    return { operator, args };
  }

  private take(token: RegExp): string | undefined {
    token.lastIndex = this.position;
    const text = token.exec(this.template)?.[0];
    this.position += text?.length ?? 0;
    return text;
  }

  private expect(token: RegExp, what: string): string {
    const text = this.take(token);
    if (text === undefined) throw new BadExpression(`it lacks ${what}`);
    return text;
  }
}

export interface Substitution {
  text: string;
  /** Variables whose values were read. */
  used: Set<string>;
  /** Unset variables that the template makes no provision for. They are empty in `text`. */
  missing: Set<string>;
  /** The first malformed expression. `text` ends before it. */
  fault?: { line: number; why: string };
}

/** Expands `${…}` as clusterctl does, from `variables` and nothing else. Values are not scanned again. */
export function substitute(template: string, variables: ReadonlyMap<string, string>): Substitution {
  const result: Substitution = { text: '', used: new Set(), missing: new Set() };

  function evaluate(part: string | Expression): string {
    if (typeof part === 'string') return part;
    const { name, operator, args } = part;
    const value = variables.get(name);
    if (value !== undefined) result.used.add(name);
    else if (operator !== 'default' && args.length === 0) result.missing.add(name);
    if (operator !== 'default') return EXPANSIONS[operator](value ?? '', ...args.map(evaluate));
    if (value) return value;
    return args.reduce<string>((text, arg) => {
      requireShort(text.length);
      return text + evaluate(arg);
    }, '');
  }

  const opening = /\$[${]/g;
  let position = 0;
  for (let match; (match = opening.exec(template));) {
    result.text += template.slice(position, match.index);
    const reader = new ExpressionReader(template, opening.lastIndex);
    try {
      result.text += match[0] === '$$' ? '$' : evaluate(reader.expression());
      if (result.text.length > reader.position + MAX_GROWTH)
        throw new BadExpression('the values add more than the limit of 4 MiB to one document');
    } catch (error) {
      if (!(error instanceof BadExpression)) throw error;
      return { ...result, fault: { line: template.slice(0, match.index).split('\n').length, why: error.message } };
    }
    position = opening.lastIndex = reader.position;
  }
  result.text += template.slice(position);
  return result;
}
