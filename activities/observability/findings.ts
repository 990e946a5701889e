import { Problem, type Advice } from '../../kube/problem.ts';

export interface Finding extends Advice {
  cause: string;
  message: string;
}

/** Gathers the problems of independent steps, so that one report names them all. */
export class Findings {
  readonly all: Finding[] = [];

  /** Undefined if the step met a problem. */
  async attempt<T>(step: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!this.all.some(({ message }) => message === error.message))
        this.all.push({ cause: error.reason, message: error.message, ...error.advice });
      return undefined;
    }
  }
}
