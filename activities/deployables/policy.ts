import { Cron } from 'croner';
import { z } from 'zod';
import { Problem } from '../../kube/problem.ts';
import { labelSelectorSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { parseYaml } from '../../kube/yaml.ts';
import { durationSchema } from '../shared/durations.ts';
import type { Deployable } from './kinds.ts';
import { ROLLING_MAX_UNAVAILABLE, ROLLING_TARGET, ROLLOUT_ANNOTATION } from './names.ts';

const INVALID_ROLLOUT = 'Invalid rollout';
const ADVICE = { nextAction: 'Correct or remove the annotation.' };
const MAX_STAGES = 20;
const AMOUNT_HINT = 'must be a number of clusters, or a percentage such as 25%';

const amountSchema = z.union(
  [z.int(AMOUNT_HINT).min(0, AMOUNT_HINT), z.string().regex(/^((100|\d{1,2}(\.\d+)?)%|\d{1,6})$/, AMOUNT_HINT)],
  AMOUNT_HINT,
);

export interface Window {
  start: string;
  duration: number;
  timeZone: string;
}

const startAfter = ({ start, timeZone }: Window, time: number): number | undefined =>
  new Cron(start, { timezone: timeZone }).nextRun(new Date(time))?.getTime();

function everOpens(window: Window): boolean {
  try {
    return startAfter(window, Date.now()) !== undefined;
  } catch {
    return false;
  }
}

const windowSchema = z
  .strictObject({
    start: z.string(),
    duration: durationSchema.refine((ms) => ms > 0, 'must be longer than zero'),
    timeZone: z.string().default('UTC'),
  })
  .refine(everOpens, {
    error: 'never opens: start must be a cron schedule such as "0 2 * * SAT", and timeZone a name such as Europe/Paris',
    when: ({ issues }) => issues.length === 0,
  });

const stageSchema = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots and dashes'),
  selector: labelSelectorSchema.default({}),
  batch: amountSchema.refine((amount) => parseFloat(String(amount)) > 0, 'must be more than zero').default('100%'),
  soak: durationSchema.default(0),
  approval: z.boolean().default(false),
  window: windowSchema.optional(),
});

const policySchema = z.strictObject({
  stages: z
    .array(stageSchema)
    .min(1)
    .max(MAX_STAGES)
    .refine((stages) => new Set(stages.map(({ name }) => name)).size === stages.length, 'need different names'),
  maxFailed: amountSchema.default(0),
  maxOffline: amountSchema.default('10%'),
  progressDeadline: durationSchema.refine((ms) => ms > 0, 'must be longer than zero').prefault('10m'),
});

export type Stage = z.infer<typeof stageSchema>;

export interface Policy extends z.infer<typeof policySchema> {
  /** Upstream's rolling update: a failed cluster keeps its place in the batch, and nothing is rolled back. */
  isRollingUpdate?: true;
}

/** Not rounded: a batch rounds up, and a budget down. */
export function amountOf(amount: number | string, total: number): number {
  return String(amount).endsWith('%') ? (parseFloat(String(amount)) * total) / 100 : Number(amount);
}

/** When the window next opens, or undefined if it is open now. */
export function opensAt(window: Window, now: number): number | undefined {
  const start = startAfter(window, now - window.duration) ?? Number.MAX_SAFE_INTEGER;
  return start > now ? start : undefined;
}

export function parsePolicy(text: string, source: string): Policy {
  return validate(policySchema, parseYaml(text, source), { reason: INVALID_ROLLOUT, source, ...ADVICE });
}

/** Undefined if a new revision goes to every cluster at once. */
export function policyOf({ metadata: { annotations = {} } }: Deployable): Policy | undefined {
  const text = annotations[ROLLOUT_ANNOTATION];
  if (text !== undefined) return parsePolicy(text, `the annotation ${ROLLOUT_ANNOTATION}`);
  if (!annotations[ROLLING_TARGET]) return undefined;

  const percent = /^(100|[1-9]\d?)%?$/.exec(annotations[ROLLING_MAX_UNAVAILABLE] ?? '25')?.[1];
  if (!percent)
    throw new Problem(INVALID_ROLLOUT, `${ROLLING_MAX_UNAVAILABLE} must be a percentage from 1 to 100`, ADVICE);
  const stages = [{ name: 'rolling-update', batch: `${percent}%` }];
  return { ...policySchema.parse({ stages, maxOffline: '100%' }), isRollingUpdate: true };
}
