import { INVALID_REQUEST } from '../../activities/shared/requests.ts';
import { Problem } from '../../kube/problem.ts';
import { labelSelectorSchema, type LabelSelector } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';

const TERM =
  /^(?<not>!)?\s*(?<key>[^\s!=(),]+)(?:\s*(?<sign>==?|!=)\s*(?<value>[^\s!=(),]*)|\s+(?<set>in|notin)\s*\((?<values>[^()]*)\))?$/;

/** Reads a selector as kubectl writes one. `*` selects everything; an empty one is more likely an unset variable. */
export function parseSelector(text: string): LabelSelector {
  if (text.trim() === '*') return {};
  const matchExpressions = text.split(/,(?![^(]*\))/).map((term) => {
    const { not, key, sign, value, set, values } = TERM.exec(term.trim())?.groups ?? {};
    if (!key || (not && (sign ?? set))) {
      throw new Problem(INVALID_REQUEST, `--selector: cannot read ${JSON.stringify(term)}`, {
        nextAction: "Write terms such as env=prod, env!=dev, 'env in (a,b)' or '!legacy'; or '*' for every cluster.",
      });
    }
    if (!sign && !set) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
    const operator = sign === '!=' || set === 'notin' ? 'NotIn' : 'In';
    return { key, operator, values: (values?.split(',') ?? [value ?? '']).map((item) => item.trim()) };
  });
  return validate(labelSelectorSchema, { matchExpressions }, { reason: INVALID_REQUEST, source: '--selector' });
}
