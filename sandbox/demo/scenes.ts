import { importScene } from './import-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene];
