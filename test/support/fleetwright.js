import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { eventually } from './eventually.js';

export const distPath = (path) => fileURLToPath(new URL(`../../dist/${path}`, import.meta.url));

/** Starts a program, keeping what it prints. None of the developer's own clusters or Temporal settings reach it. */
export function launch(command, args, { env, input, cwd } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBE)/.test(name));
  const child = spawn(command, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), KUBECONFIG: '/nonexistent', TEMPORAL_CONFIG_FILE: '/nonexistent', ...env },
  });
  child.stdin.on('error', () => {}).end(input);
  const program = {
    pid: child.pid,
    stdout: '',
    stderr: '',
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      return program.done;
    },
  };
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (program[stream] += text));
  program.done = once(child, 'close').then(([code]) => ({ code, stdout: program.stdout, stderr: program.stderr }));
  return program;
}

/** The built CLI, as a user runs it. */
export function fleetwright(args, options) {
  return launch(process.execPath, [distPath('starters/cli/main.js'), ...args], options);
}

/** The first JSON log line with this message. Fails at once if the process ends first. */
export function logged(program, message) {
  const find = () => {
    const line = program.stderr.split('\n').find((text) => text.includes(`"msg":"${message}"`));
    if (!line) throw new Error(`"${message}" was not logged:\n${program.stderr}`);
    return JSON.parse(line);
  };
  let hasEnded = false;
  void program.done.then(() => (hasEnded = true));
  return eventually(() => (hasEnded ? undefined : find()), 90_000).then((line) => line ?? find());
}
