import type { KubeClient } from '../../kube/client.ts';
import { groupOf, type TypeName } from '../../kube/kinds.ts';
import { describeObject, hashOf, type KubeObject } from '../../kube/objects.ts';
import { Problem } from '../../kube/problem.ts';
import { mapsAt, versionNamesOf } from './fields.ts';
import { listed } from './findings.ts';
import { identityOf, isCertManagerObject, isCrd } from './names.ts';
import type { Rendering } from './render.ts';

const ID_LENGTH = 12;

export interface RevisionInfo {
  /** The digest of the rendered objects, whatever their order. */
  id: string;
  version?: string;
  contract?: string;
}

export interface Contents {
  objects: KubeObject[];
  /** The identities of objects whose values must not be shown. */
  confidential: string[];
}

/** What the inputs ask for. With any problem it is incomplete, and must not be installed. */
export interface Desired extends Contents {
  info: RevisionInfo;
  problems: Problem[];
  /** Objects of kinds that the hub does not serve yet. */
  unserved: Set<KubeObject>;
}

export const typeOf = ({ apiVersion, kind }: TypeName): string => `${kind} in ${apiVersion}`;

export function typesOf(objects: TypeName[]): TypeName[] {
  return [
    ...new Map(objects.map(({ apiVersion, kind }) => [typeOf({ apiVersion, kind }), { apiVersion, kind }])).values(),
  ];
}

/** Whether each kind that the release's own CRDs define is namespaced. */
function ownScopes(objects: KubeObject[]): [string, boolean][] {
  return objects.filter(isCrd).flatMap((crd) => {
    const { group, scope } = mapsAt(crd, 'spec')[0] ?? {};
    const kind = String(mapsAt(crd, 'spec.names')[0]?.kind);
    return versionNamesOf(crd, 'served').map((version): [string, boolean] => [
      typeOf({ apiVersion: `${String(group)}/${version}`, kind }),
      scope === 'Namespaced',
    ]);
  });
}

function missingApis(objects: KubeObject[]): Problem[] {
  const problem = (cause: string, lacking: KubeObject[], nextAction: string): Problem[] =>
    lacking.length > 0
      ? [new Problem(cause, `the hub does not serve ${listed(typesOf(lacking).map(typeOf))}`, { nextAction })]
      : [];
  const others = objects.filter((object) => !isCertManagerObject(object));
  return [
    ...problem('cert-manager missing', objects.filter(isCertManagerObject), 'Install cert-manager.'),
    ...problem('API missing', others, `Install the CRDs of ${listed([...new Set(others.map(groupOf))])}.`),
  ];
}

/** Completes a rendering with what only the hub knows: which kinds exist, and which of them are namespaced. */
export async function resolveRevision(hub: KubeClient, rendering: Rendering): Promise<Desired> {
  const { targetNamespace, version, contract } = rendering;
  const served = new Map<string, boolean>();
  await Promise.all(
    typesOf(rendering.objects).map(async (type) => {
      const resource = await hub.discovery.find(type, { refresh: true });
      if (resource) served.set(typeOf(type), resource.namespaced);
    }),
  );
  const scopes = new Map([...served, ...ownScopes(rendering.objects)]);

  const problems = [...rendering.problems];
  const confidential: string[] = [];
  const placed = new Map<string, { object: KubeObject; digest: string }>();
  for (const rendered of rendering.objects) {
    const { namespace = targetNamespace, ...metadata } = rendered.metadata;
    const object = { ...rendered, metadata: scopes.get(typeOf(rendered)) ? { ...metadata, namespace } : metadata };
    const [identity, digest] = [identityOf(object), hashOf(object)];
    const isAmbiguous = (placed.get(identity)?.digest ?? digest) !== digest;
    if (isAmbiguous && !problems.some(({ reason }) => reason === 'Mixed versions'))
      problems.push(new Problem('Invalid manifest', `${describeObject(object)} is defined twice, in different ways`));
    if (rendering.confidential.has(rendered)) confidential.push(identity);
    placed.set(identity, { object, digest });
  }

  const objects = [...placed.values()].map(({ object }) => object);
  const id = hashOf([...placed.values()].map(({ digest }) => digest).sort()).slice(0, ID_LENGTH);
  return {
    info: { id, version, contract },
    objects,
    confidential,
    problems: [...problems, ...missingApis(objects.filter((object) => !scopes.has(typeOf(object))))],
    unserved: new Set(objects.filter((object) => !served.has(typeOf(object)))),
  };
}
