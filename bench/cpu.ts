import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));
const SERVERS: Record<string, string> = { temporal: 'Temporal', etcd: 'Kubernetes', 'kube-apiserver': 'Kubernetes' };

interface ProcessTimes {
  pid: number;
  parent: number;
  name: string;
  seconds: number;
}

function timesOf(pid: string): ProcessTimes[] {
  try {
    const [, name = '', rest = ''] = /\((.*)\) (.*)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? [];
    const fields = rest.split(' ').map(Number);
    const seconds = ((fields[11] ?? 0) + (fields[12] ?? 0)) / TICKS_PER_SECOND;
    return [{ pid: Number(pid), parent: fields[1] ?? 0, name, seconds }];
  } catch {
    return []; // It has just ended.
  }
}

/** CPU seconds so far of this process and those under it, by the part that each plays. */
export function cpuByPart(): Record<string, number> {
  const all = readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap(timesOf);
  const parts: Record<string, number> = { program: 0, Temporal: 0, Kubernetes: 0, benchmark: 0 };
  const family = all.filter(({ pid }) => pid === process.pid);
  for (const { pid, name, seconds } of family) {
    family.push(...all.filter(({ parent }) => parent === pid));
    const part = pid === process.pid ? 'benchmark' : (SERVERS[name] ?? 'program');
    parts[part] = (parts[part] ?? 0) + seconds;
  }
  return parts;
}

/** How long `action` takes, and where the CPU time goes meanwhile. The figures' names begin with `name`. */
export async function profiled(
  name: string,
  action: () => Promise<unknown>,
): Promise<{ seconds: number; cpu: Record<string, number> }> {
  const before = cpuByPart();
  const startedAt = performance.now();
  await action();
  const seconds = (performance.now() - startedAt) / 1000;
  const spent = Object.entries(cpuByPart()).map(
    ([part, total]) => [`${name}, CPU s of ${part}`, total - (before[part] ?? 0)] as const,
  );
  return { seconds, cpu: Object.fromEntries(spent) };
}
