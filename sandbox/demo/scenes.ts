import { importScene } from './import-scene.ts';
import { deployablesScene } from './deployables-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene, deployablesScene];
