import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { hashOf } from '../kube/objects.ts';
import type { Fault } from '../sandbox/fault-proxy.ts';
import type { Arena } from './arena.ts';

const FAULT_WINDOW_MS = 3000;

export type Random = () => number;

/** The same seed gives the same numbers. Timing still differs from run to run, so a seed repeats faults, not races. */
export function seeded(seed: unknown): Random {
  let drawn = 0;
  return () => parseInt(hashOf([seed, drawn++]).slice(0, 8), 16) / 2 ** 32;
}

export const pick = <T>(items: T[], random: Random): T => items[Math.floor(random() * items.length)] as T;

type Inject = (arena: Arena, random: Random) => Promise<void>;

const isWatch = ({ url = '' }: IncomingMessage): boolean => url.includes('watch=true');
const isWrite = ({ method }: IncomingMessage): boolean => method !== 'GET';

/** For a few seconds, a share of the requests that `applies` accepts meets the fault. */
function throughProxy(
  fault: Fault,
  share: number,
  applies: (request: IncomingMessage) => boolean = () => true,
): Inject {
  return async ({ proxy }, random) => {
    const dice = seeded(random());
    proxy.fault = (request) => (applies(request) && dice() < share ? fault : undefined);
    if (share === 1) proxy.dropConnections();
    await sleep(FAULT_WINDOW_MS);
    proxy.fault = undefined;
  };
}

export const FAULTS: Record<string, Inject> = {
  'a process is killed': (arena, random) => arena.killReplica(pick([0, 1], random)),
  'both processes are upgraded': (arena) => arena.upgrade(),
  'Temporal is killed': (arena) => arena.killTemporal({ losesData: false }),
  "Temporal's database is emptied": (arena) => arena.killTemporal({ losesData: true }),
  '403 replies': throughProxy({ status: 403 }, 0.3),
  '409 replies': throughProxy({ status: 409 }, 0.4, ({ method }) => method === 'PATCH' || method === 'PUT'),
  '429 replies': throughProxy({ status: 429, headers: { 'retry-after': '1' } }, 0.4),
  '500 replies': throughProxy({ status: 500 }, 0.3),
  'writes succeed but their answers are lost': throughProxy('lost answer', 0.5, isWrite),
  'the work API is down': throughProxy({ status: 503 }, 1, ({ url = '' }) => url.startsWith('/apis/work.')),
  'watches are cut and told 410': throughProxy({ status: 410 }, 1, isWatch),
};
