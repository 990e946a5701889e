import { deployablesScene } from './deployables-scene.ts';
import { hubInstallScene } from './hub-install-scene.ts';
import { importScene } from './import-scene.ts';
import { observabilityScene } from './observability-scene.ts';
import { providersScene } from './providers-scene.ts';
import type { Scene } from './scene.ts';

export const SCENES: Scene[] = [importScene, hubInstallScene, observabilityScene, providersScene, deployablesScene];
