// Bundles the workflows ahead of time, so that no worker has to load webpack.
import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const built = (path) => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: built('workflows/index.js'),
  payloadConverterPath: built('workflows/payload-converter.js'),
  // Loaded once instead of once for each run, which is why no workflow module may keep state.
  preloadModules: [built('workflows/index.js')],
  logger: new DefaultLogger('WARN'),
});

// The worker insists on a source map. An empty one starts faster, and keeps this machine's paths out of the hash.
const emptyMap = { version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' };
const marker = '//# sourceMappingURL=data:application/json;charset=utf-8;base64,';
await writeFile(
  built('workflow-bundle.js'),
  code.slice(0, code.lastIndexOf(marker)) + marker + btoa(JSON.stringify(emptyMap)),
);
