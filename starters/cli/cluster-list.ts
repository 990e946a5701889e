import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { readUserFile } from '../../kube/files.ts';
import { Problem } from '../../kube/problem.ts';
import { labelsSchema } from '../../kube/selectors.ts';
import { validate } from '../../kube/validation.ts';
import { parseYamlDocuments } from '../../kube/yaml.ts';
import { clusterNameSchema } from '../operations/register-cluster.ts';

const INVALID = 'Invalid cluster list';

export const clusterEntrySchema = z.strictObject({
  name: clusterNameSchema,
  kubeconfig: z.string().min(1).optional(),
  context: z.string().min(1).optional(),
  labels: labelsSchema.nullish(),
});

/** A cluster to import, with the path of its kubeconfig on this machine. */
export type ClusterEntry = z.infer<typeof clusterEntrySchema>;

const listSchema = z.strictObject({ clusters: z.array(clusterEntrySchema) });

/** The whole file is checked before anything is imported. Kubeconfig paths are relative to it. */
export async function readClusterList(path: string): Promise<ClusterEntry[]> {
  const entries = parseYamlDocuments(await readUserFile(path), path).flatMap(
    (document) => validate(listSchema, document, { reason: INVALID, source: path }).clusters,
  );
  if (entries.length === 0) throw new Problem(INVALID, `${path} lists no clusters`);

  const names = new Set<string>();
  for (const { name, kubeconfig, context } of entries) {
    if (names.has(name)) throw new Problem(INVALID, `${path} lists ${name} twice`);
    if (context && !kubeconfig) throw new Problem(INVALID, `${path}: ${name} has a context but no kubeconfig`);
    names.add(name);
  }
  return entries.map((entry) => ({
    ...entry,
    kubeconfig: entry.kubeconfig && resolve(dirname(path), entry.kubeconfig.replace(/^~(?=\/)/, homedir())),
  }));
}
