import { Problem } from '../../kube/problem.ts';
import { some } from '../../kube/text.ts';
import type { Explanation } from '../../workflows/steps.ts';

const MAX_MESSAGE_LENGTH = 3000;
const MAX_PER_CAUSE = 5;
const MAX_LISTED = 40;

export const shorten = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export const listed = (items: string[], separator = ', ', limit = MAX_LISTED): string => some(items, limit, separator);

/** Runs `attempt`, and adds a Problem that it throws to `problems`, so that later checks still run. */
export function collecting<T>(problems: Problem[], attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    problems.push(error);
    return undefined;
  }
}

/** Every cause in one explanation that is small enough for history, or undefined if there is none. */
export function summarise(problems: Problem[]): Explanation | undefined {
  const causes = [...new Set(problems.map(({ reason }) => reason))];
  if (causes.length === 0) return undefined;
  const messageOf = (cause: string): string => {
    const messages = problems.filter(({ reason }) => reason === cause).map(({ message }) => message);
    return shorten(listed(messages, '; ', MAX_PER_CAUSE), Math.floor(MAX_MESSAGE_LENGTH / causes.length));
  };
  const blockedBy = problems.find(({ advice }) => advice.blockedBy)?.advice.blockedBy;
  const actions = [...new Set(problems.flatMap(({ advice }) => advice.nextAction ?? []))].join(' ');
  return {
    cause: causes.join(', '),
    message: causes.map(messageOf).join('; '),
    blockedBy: blockedBy && shorten(blockedBy, 400),
    nextAction: shorten(actions, 800) || undefined,
  };
}
