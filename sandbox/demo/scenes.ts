import { importScene } from './import-scene.ts';
import { observabilityScene } from './observability-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene, observabilityScene];
