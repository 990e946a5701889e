export interface Advice {
  /** The object that stands in the way, as `describeObject` names it. */
  blockedBy?: string;
  nextAction?: string;
}

/**
 * An error fit to show a user: its text holds no secret, so it may enter status, history and logs.
 * `reason` is a few words that are the same for every cluster with this problem; `message` has the particulars.
 */
export class Problem extends Error {
  override readonly name: string = 'Problem';

  constructor(
    readonly reason: string,
    message: string,
    readonly advice: Advice = {},
  ) {
    super(message);
  }
}

/** Any error as a Problem. Other errors' messages can quote their input, so only their type and place are kept. */
export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const { name = 'Error', message = '', stack = '' } = error instanceof Error ? error : {};
  const place = /([\w.-]+\.[jt]s:\d+)/.exec(stack.slice(stack.indexOf(message) + message.length))?.[1];
  return new Problem('Internal error', `${name}${place ? ` at ${place}` : ''}`, {
    nextAction: 'Report this as a Fleetwright bug.',
  });
}
