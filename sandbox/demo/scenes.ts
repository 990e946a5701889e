import { importScene } from './import-scene.ts';
import { hubInstallScene } from './hub-install-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene, hubInstallScene, observabilityScene, providersScene, deployablesScene];
