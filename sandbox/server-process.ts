import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../kube/problem.ts';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 120_000;
const START_ATTEMPTS = 3;
const SERVER_EXITED = 'Server exited';
/** Below the range that kernels hand out, where any connection could take a port before its server binds it. */
const SERVER_PORTS = [20_000, 30_000] as const;

/**
 * Runs "$@" until it ends or standard input closes. The kernel closes that pipe however this process ends, even by
 * SIGKILL, so no server outlives it. Each line on standard input names a signal to send it.
 */
const TETHER =
  'exec 3<&0; "$@" </dev/null 3<&- & server=$!; (while read -r signal <&3; do kill -"$signal" "$server"; done; kill -KILL "$server") 2>/dev/null & tether=$!; wait "$server"; status=$?; kill "$tether" 2>/dev/null; exit "$status"';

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
  signal: (name: 'STOP' | 'CONT') => void;
  /** Rejects if the server ends without being stopped. Never resolves. */
  crashed: Promise<never>;
}

/** A free loopback port, or `wanted` after checking that it is free. */
export async function freePort(wanted = 0): Promise<number> {
  const port = wanted || randomInt(...SERVER_PORTS);
  const probe = createServer().listen(port, LOOPBACK);
  try {
    await once(probe, 'listening');
  } catch (error) {
    if (wanted || (error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    return freePort();
  }
  await once(probe.close(), 'close');
  return port;
}

/** The end of a log, without the stack traces that follow a Go program's panic. */
function lastWords(logFile: string): string {
  const log = readFileSync(logFile, 'utf8').replace(/^goroutine \d+ .*(\n.+)*/gm, '');
  return log.trim().split(/\n+/).slice(-4).join(' | ').slice(-900);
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
  const failure = (reason: string, what: string): Problem =>
    new Problem(reason, `${basename(binary)} ${what}: ${lastWords(logFile)}`);
  const crashed = exited.then(() =>
    state.isStopping ? new Promise<never>(() => undefined) : Promise.reject(failure(SERVER_EXITED, 'exited')),
  );
  crashed.catch(() => undefined);
  const signal = (name: string): void => void child.stdin?.write(`${name}\n`);
  const end = async (isGentle: boolean): Promise<void> => {
    state.isStopping = true;
    signal(isGentle ? 'TERM' : 'KILL');
    await exited;
  };
  const stop = (): Promise<void> => end(stopsGently ?? false);

  for (const deadline = Date.now() + START_TIMEOUT_MS; isReady && !(await isReady().catch(() => false));) {
    await sleep(50);
    if (state.hasExited) await crashed;
    if (Date.now() > deadline) {
      await stop();
      throw failure('Server not ready', 'did not become ready');
    }
  }
  return { stop, kill: () => end(false), signal, crashed };
}

/** A port can be taken before its server binds it. Temporal then panics without saying so, so any exit is retried. */
export async function retryingPortClashes<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === START_ATTEMPTS || !(error instanceof Problem) || error.reason !== SERVER_EXITED) throw error;
    }
  }
}
