// Installs and builds whatever is missing or outdated. It runs before any dependency exists, so it uses only Node.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const modifiedAt = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);
const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });

try {
  if (modifiedAt('node_modules/.package-lock.json') < modifiedAt('package-lock.json')) {
    console.error('Installing dependencies…');
    run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
  }

  const { include } = JSON.parse(readFileSync('tsconfig.json', 'utf8'));
  const sources = include.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => join(folder, file)),
  );
  const inputs = [...sources, 'tsconfig.json', 'package-lock.json', 'scripts/bundle-workflows.js'];
  if (inputs.some((path) => modifiedAt(path) > modifiedAt('dist/workflow-bundle.js'))) {
    console.error('Building…');
    run(process.execPath, 'node_modules/typescript/bin/tsc', '--noCheck');
    run(process.execPath, 'scripts/bundle-workflows.js');
    chmodSync('dist/starters/cli/main.js', 0o755);
  }
} catch (error) {
  if (error.status === undefined) throw error;
  process.exitCode = error.status ?? 1;
}
