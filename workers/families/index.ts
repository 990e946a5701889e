import type { Family } from '../family.ts';
import { importFamily } from './import.ts';
import { hubInstallFamily } from './hub-install.ts';

export const FAMILIES: Family[] = [importFamily, hubInstallFamily, observabilityFamily, providersFamily, deployablesFamily];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
