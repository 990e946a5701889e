import { dependenciesOn } from '../../../activities/shared/dependencies.ts';
import { loadConfig, type Config } from '../../../workers/config.ts';
import { check, diagnose, type Finding } from '../../operations/doctor.ts';
import { connectHub } from '../connect.ts';
import type { HubOptions, OutputOptions } from '../definitions/options.ts';
import { printResult, table } from '../terminal.ts';

export interface DoctorOptions extends HubOptions, OutputOptions {
  config: string;
  as?: string;
}

async function findingsOf(options: DoctorOptions): Promise<Finding[]> {
  const loaded: { config?: Config } = {};
  const finding = await check('config', async () => {
    loaded.config = await loadConfig(options.config);
    return `enables ${loaded.config.families.map(({ family }) => family.section).join(', ')}`;
  });
  if (!loaded.config) return [finding];
  const hub = (await connectHub(options)).with({ impersonate: options.as });
  return [finding, ...(await diagnose(dependenciesOn(hub, loaded.config), loaded.config))];
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const items = await findingsOf(options);
  const rows = items.flatMap(({ check: name, level, message, fix }) => [
    [level === 'ok' ? level : level.toUpperCase(), name, message],
    ...(fix ? [['', '', `Fix: ${fix}`]] : []),
  ]);
  printResult(options, { items }, () => table(rows));
  if (items.some(({ level }) => level === 'failed')) process.exitCode = 1;
}
