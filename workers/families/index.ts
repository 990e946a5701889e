import type { Family } from '../family.ts';
import { importFamily } from './import.ts';
import { providersFamily } from './providers.ts';

export const FAMILIES: Family[] = [importFamily, providersFamily];

export function familyNamed(name: string): Family | undefined {
  return FAMILIES.find((family) => family.name === name);
}
