import type { Family } from '../family.ts';
import { importFamily } from './import.ts';
import { observabilityFamily } from './observability.ts';

export const FAMILIES: Family[] = [importFamily, observabilityFamily];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
