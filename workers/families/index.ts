import type { Family } from '../family.ts';
import { importFamily } from './import.ts';
import { deployablesFamily } from './deployables.ts';

export const FAMILIES: Family[] = [importFamily, deployablesFamily];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
