import { randomInt } from 'node:crypto';
import { freePort, LOOPBACK } from '../../sandbox/server-process.ts';

/** An address that refuses connections. Its port is outside the range from which any test's servers take theirs. */
export const deadServer = async () => `https://${LOOPBACK}:${await freePort(randomInt(19_000, 20_000))}`;
