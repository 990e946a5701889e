import { importScene } from './import-scene.ts';
import { providersScene } from './providers-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene, providersScene];
