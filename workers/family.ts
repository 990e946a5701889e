import type { z } from 'zod';
import type { Dependencies } from '../activities/shared/dependencies.ts';
import { ManagedCluster } from '../activities/shared/ocm.ts';
import { familyPauseAnnotation, type RequestTarget } from '../activities/shared/requests.ts';
import type { Resource, TypeName } from '../kube/kinds.ts';
import type { Trigger, WatchControl } from '../starters/watcher/trigger.ts';
import type { RequestName } from '../workflows/contract.ts';

export type Action = 'get' | 'wake' | RequestName;

/** A Kubernetes permission, as a SubjectAccessReview asks for it. */
export interface Permission {
  resource: Pick<Resource, 'apiVersion' | 'kind' | 'plural'>;
  verb: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** Everything that the process, the watcher, REST and the CLI need to know about a workflow family. */
export interface Family<Config = unknown> {
  /** The prefix of its workflow ids. What follows the colon is the key. */
  name: string;
  /** Its section in the config file. */
  section: string;
  configSchema: z.ZodType<Config>;
  /** The name under which `workflows/index.ts` exports its workflow. */
  workflowType: string;

  /** What the hub must serve, and the Go controllers that do the same work. `doctor` looks for both. */
  requiredApis: TypeName[];
  rivalDeployments: string[];
  /** For `doctor`: throws a Problem if the settings cannot work on this hub, or else says what they come to. */
  checkSettings?(dependencies: Dependencies, config: Config): Promise<string>;

  clusterOf(key: string): string | undefined;
  /** The workflows that write for many clusters, in long steps that a cluster's pause has to wait out. */
  fleetWideKeys?(dependencies: Dependencies): Promise<string[]>;
  requestTarget(key: string): Omit<RequestTarget, 'id'>;
  /** What a REST caller must be allowed to do in Kubernetes. Without a key, it is about every workflow of the family. */
  permission(action: Action, key: string | undefined, ownNamespace: string): Permission;

  /** Runs in the leading watcher before it starts to watch. */
  prepare?(dependencies: Dependencies, config: Config): Promise<void>;
  /** Activity names are global, so they must not clash with another family's. */
  activities(dependencies: Dependencies, config: Config): object;
  /** Called afresh each time a watcher takes the lead. */
  triggers(dependencies: Dependencies, config: Config, control: WatchControl): Trigger[];
  /** Workflows that exist whatever is on the hub. */
  fixedKeys?(config: Config): string[];
}

/** The parts that are the same for every family with one workflow per cluster. */
export function perCluster(
  name: string,
  detach: Pick<RequestTarget, 'detachAnnotation' | 'resumeUndoesDetach'>,
): Pick<Family, 'name' | 'clusterOf' | 'requestTarget' | 'permission'> {
  return {
    name,
    clusterOf: (key) => key,
    requestTarget: (key) => ({
      object: ManagedCluster.named(key),
      pauseAnnotation: familyPauseAnnotation(name),
      ...detach,
    }),
    permission: (action, key) => ({ resource: ManagedCluster, name: key, verb: verbFor(action, key) }),
  };
}

/** Reading a workflow stands for reading its object, a detach for deleting it, and anything else for editing it. */
export function verbFor(action: Action, key: string | undefined): string {
  if (action === 'get') return key === undefined ? 'list' : 'get';
  return action === 'detach' ? 'delete' : 'patch';
}
