import type { ManifestConfig } from '../../activities/shared/ocm.ts';
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/edit.ts';
import { isSubset, type KubeObject } from '../../kube/objects.ts';

/** Writes one manifest as OCM's work agent does: with no check of who owns an existing object. */
export async function applyManifest(
  client: KubeClient,
  manifest: KubeObject,
  strategy: ManifestConfig['updateStrategy'],
): Promise<void> {
  const { type = 'Update', serverSideApply: { force = false, fieldManager = 'work-agent' } = {} } = strategy ?? {};
  if (type === 'ReadOnly') return;
  const action = `apply ${manifest.kind} ${manifest.metadata.name}`;
  const path = await client.pathOf(manifest);
  if (type === 'ServerSideApply') {
    if (manifest.kind === 'CustomResourceDefinition')
      throw new Error('the stock agent is forbidden to patch customresourcedefinitions');
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    await client.request({ method: 'PATCH', path, action, query: { force, fieldManager }, headers, body: manifest });
    return;
  }

  await retryOnConflict(async () => {
    const live = await client.get(manifest);
    const query = { fieldManager: 'work' };
    if (!live)
      return client.request({
        method: 'POST',
        path: await client.collectionPath(manifest, manifest.metadata.namespace),
        action,
        query,
        body: manifest,
      });
    if (type === 'CreateOnly' || isSubset(manifest, live)) return undefined;
    const labels = { ...live.metadata.labels, ...manifest.metadata.labels };
    const annotations = { ...live.metadata.annotations, ...manifest.metadata.annotations };
    return client.request({
      method: 'PUT',
      path,
      action,
      query,
      body: { ...manifest, metadata: { ...live.metadata, labels, annotations } },
    });
  });
}
