import { ignoring, KubeError } from './errors.ts';
import type { Resource, TypeName } from './kinds.ts';
import { sharedRead } from './shared-read.ts';
import type { Transport } from './transport.ts';

export interface ServedResource extends Resource {
  verbs: string[];
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
}

interface GroupVersion {
  known?: ServedResource[];
  read: () => Promise<ServedResource[]>;
}

export function apiPath(apiVersion: string): string {
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion.split('/').map(pathSegment).join('/')}`;
}

/** Keeps a user's text inside one segment of a URL path. */
export function pathSegment(text: string): string {
  if (text === '' || text === '.' || text === '..' || /[/%]/.test(text)) {
    throw new KubeError(400, 'Invalid name', `${JSON.stringify(text.slice(0, 253))} is not a valid Kubernetes name`);
  }
  return encodeURIComponent(text);
}

/** Finds kinds one group version at a time, so an API group that is down affects only its own kinds. */
export class Discovery {
  private readonly groupVersions = new Map<string, GroupVersion>();

  constructor(private readonly transport: Transport) {}

  /** Undefined if the server does not serve the kind. A miss always asks the server again; so does `refresh`. */
  async find({ apiVersion, kind }: TypeName, { refresh = false } = {}): Promise<ServedResource | undefined> {
    const groupVersion = this.groupVersions.get(apiVersion) ?? { read: sharedRead(() => this.read(apiVersion)) };
    this.groupVersions.set(apiVersion, groupVersion);
    const matches = (resource: Resource): boolean => resource.kind === kind;
    const cached = refresh ? undefined : groupVersion.known?.find(matches);
    return cached ?? (groupVersion.known = await groupVersion.read()).find(matches);
  }

  /** The versions of an API group, the preferred one first. */
  async versionsOf(group: string): Promise<string[]> {
    if (group === '') return ['v1'];
    const found = await ignoring(
      [404],
      this.transport.json<{ versions: { groupVersion: string }[] }>({
        method: 'GET',
        path: `/apis/${pathSegment(group)}`,
        action: `discover ${group}`,
      }),
    );
    return found?.versions.map((version) => version.groupVersion) ?? [];
  }

  private async read(apiVersion: string): Promise<ServedResource[]> {
    const list = await ignoring(
      [404],
      this.transport.json<ResourceList>({ method: 'GET', path: apiPath(apiVersion), action: `discover ${apiVersion}` }),
    );
    return (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs }) => ({ apiVersion, kind, plural: name, namespaced, verbs }));
  }
}
