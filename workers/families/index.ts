import type { Family } from '../family.ts';
import { importFamily } from './import.ts';

export const FAMILIES: Family[] = [importFamily];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
