import type { Family } from '../family.ts';
import { deployablesFamily } from './deployables.ts';
import { hubInstallFamily } from './hub-install.ts';
import { importFamily } from './import.ts';
import { observabilityFamily } from './observability.ts';
import { providersFamily } from './providers.ts';

export const FAMILIES: Family[] = [
  importFamily,
  hubInstallFamily,
  observabilityFamily,
  providersFamily,
  deployablesFamily,
];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
