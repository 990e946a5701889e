import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../kube/problem.ts';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 120_000;

/**
 * Runs "$@" until it ends or standard input closes. The kernel closes that pipe however this process ends, even by
 * SIGKILL, so no server outlives it. A line on standard input names a gentler signal than KILL.
 */
const TETHER =
  'exec 3<&0; "$@" </dev/null 3<&- & server=$!; (read -r signal <&3; kill -"${signal:-KILL}" "$server") 2>/dev/null & tether=$!; wait "$server"; status=$?; kill "$tether" 2>/dev/null; exit "$status"';

export interface ServerOptions {
  binary: string;
  args: string[];
  logFile: string;
  env?: NodeJS.ProcessEnv;
  /** Polled until it resolves to true. */
  isReady?: () => Promise<boolean>;
  /** For a server with data worth flushing. */
  stopsGently?: boolean;
}

export interface ServerProcess {
  stop: () => Promise<void>;
  /** Stops it with no chance to flush. */
  kill: () => Promise<void>;
  /** Rejects if the server ends without being stopped. Never resolves. */
  crashed: Promise<never>;
}

/** A free loopback port, or `wanted` after checking that it is free. */
export async function freePort(wanted = 0): Promise<number> {
  const probe = createServer().listen(wanted, LOOPBACK);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

export async function startServer({
  binary,
  args,
  logFile,
  env,
  isReady,
  stopsGently,
}: ServerOptions): Promise<ServerProcess> {
  const log = openSync(logFile, 'a', 0o600);
  // Detached, so that Ctrl-C reaches only us and servers are stopped in order.
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', binary, ...args], {
    stdio: ['pipe', log, log],
    detached: true,
    env: { ...process.env, ...env },
  });
  closeSync(log);
  child.stdin?.on('error', () => undefined);

  const state = { isStopping: false, hasExited: false };
  const exited = once(child, 'exit').then(() => (state.hasExited = true));
  const failure = (what: string): Problem => {
    const lastLines = readFileSync(logFile, 'utf8').trim().split('\n').slice(-3).join(' | ').slice(-600);
    return new Problem('Server failed', `${basename(binary)} ${what}: ${lastLines}`);
  };
  const crashed = exited.then(() =>
    state.isStopping ? new Promise<never>(() => undefined) : Promise.reject(failure('exited')),
  );
  crashed.catch(() => undefined);
  const end = async (isGentle: boolean): Promise<void> => {
    state.isStopping = true;
    child.stdin?.end(isGentle ? 'TERM\n' : '');
    await exited;
  };
  const stop = (): Promise<void> => end(stopsGently ?? false);

  for (const deadline = Date.now() + START_TIMEOUT_MS; isReady && !(await isReady().catch(() => false));) {
    await sleep(50);
    if (state.hasExited) await crashed;
    if (Date.now() > deadline) {
      await stop();
      throw failure('did not become ready');
    }
  }
  return { stop, kill: () => end(false), crashed };
}

/** A free port can be taken between choosing it and the server binding it. */
export async function retryingPortClashes<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === 3 || !(error instanceof Problem) || !error.message.includes('address already in use'))
        throw error;
    }
  }
}
