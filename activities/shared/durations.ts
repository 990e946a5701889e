import parseDuration from 'parse-duration';
import { z } from 'zod';

const HINT = 'must be a duration with a unit, such as 90s, 10m or 1h30m';

/** Milliseconds, from text such as `1h30m`. */
export const durationSchema = z
  .string(HINT)
  .regex(/^(\d{1,9}(\.\d{1,9})?(ms|s|m|h|d)){1,5}$/, HINT)
  .transform((text) => Math.round(parseDuration(text) ?? 0));
