import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Fault, FaultProxy } from '../sandbox/fault-proxy.ts';
import type { Arena } from './arena.ts';
import type { Observer } from './observer.ts';
import type { Random } from './random.ts';
import { REPLICAS } from './replicas.ts';
import { restoreFromBackup } from './restore.ts';

const FAULT_WINDOW_MS = 3000;
/** Longer than any timeout after which Temporal gives a step to another worker. */
const FREEZE_MS = 17_000;

export type Inject = (arena: Arena, random: Random, observer: Observer) => Promise<void>;

const isWatch = ({ url = '' }: IncomingMessage): boolean => url.includes('watch=true');
const isWrite = ({ method }: IncomingMessage): boolean => method !== 'GET';

async function forAWhile(proxy: FaultProxy, fault: FaultProxy['fault'], cutsConnections: boolean): Promise<void> {
  proxy.fault = fault;
  if (cutsConnections) proxy.dropConnections();
  await sleep(FAULT_WINDOW_MS);
  proxy.fault = undefined;
}

/** A share of the requests to the hub that `applies` accepts meets the fault. */
function onTheHub(
  fault: Fault,
  share: number,
  applies: (request: IncomingMessage) => boolean = () => true,
  cutsConnections = false,
): Inject {
  return ({ hubProxy }, random) =>
    forAWhile(hubProxy, (request) => (applies(request) && random.chance(share) ? fault : undefined), cutsConnections);
}

function failSecondPages(request: IncomingMessage): Fault | undefined {
  if (request.url?.includes('continue=')) return { status: 500 };
  request.url = request.url?.replace(/limit=\d+/, 'limit=1');
  return undefined;
}

export const FAULTS: Record<string, Inject> = {
  'a process is killed': ({ replicas }, random) => replicas.restart(random.pick(REPLICAS)),
  'a process stands still, and its steps finish late': ({ replicas }, random) =>
    replicas.freeze(random.pick(REPLICAS), FREEZE_MS),
  'the processes are upgraded': ({ replicas }, random) => replicas.upgrade(random.below(4000)),
  'Temporal is killed': (arena) => arena.killTemporal(false),
  "Temporal's database is emptied": (arena) => arena.killTemporal(true),
  'the hub restarts': async ({ hub }) => (await hub.halt())(),
  'objects are restored with new UIDs': (arena, _, observer) => restoreFromBackup(arena, observer),
  '403 replies': onTheHub({ status: 403 }, 0.3),
  '409 replies': onTheHub({ status: 409 }, 0.4, ({ method }) => method === 'PATCH' || method === 'PUT'),
  '429 replies': onTheHub({ status: 429, headers: { 'retry-after': '1' } }, 0.4),
  '500 replies': onTheHub({ status: 500 }, 0.3),
  'answers to writes are lost, so steps run twice': onTheHub('lost answer', 0.5, isWrite),
  'lists fail on their second page': ({ hubProxy }) => forAWhile(hubProxy, failSecondPages, true),
  'the work API is down': onTheHub({ status: 503 }, 1, ({ url = '' }) => url.startsWith('/apis/work.'), true),
  'watches are cut and told 410': onTheHub({ status: 410 }, 1, isWatch, true),
  'watches go silent': onTheHub('silence', 0.15, isWatch, true),
  'a cluster accepts connections and never answers': ({ guestProxy }) => forAWhile(guestProxy, () => 'silence', false),
};
