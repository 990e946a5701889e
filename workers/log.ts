import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { asProblem } from '../kube/problem.ts';

export type { Logger };

/** JSON lines, to standard error unless a file is named. */
export function createLogger(level: string, file?: string): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: {
        // Every logged error passes through here, so none can bring a secret with it.
        error(error: unknown) {
          const { reason, message, advice } = asProblem(error);
          return { cause: reason, message, ...advice };
        },
      },
    },
    destination({ dest: file ?? 2, sync: true }),
  );
}
