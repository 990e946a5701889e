import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { distPath, launch } from '../support/fleetwright.js';

const checkout = distPath('..');
const TEN_MINUTES = 600_000;

let scratch;
beforeAll(async () => (scratch = await mkdtemp(join(tmpdir(), 'install-'))));
afterAll(() => rm(scratch, { recursive: true, force: true }));

async function succeeds(command, args, cwd) {
  const result = await launch(command, args, { cwd }).done;
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

async function packed() {
  await succeeds('npm', ['pack', '--pack-destination', scratch], checkout);
  return join(
    scratch,
    (await readdir(scratch)).find((name) => name.endsWith('.tgz')),
  );
}

test.each([
  ['npm pack', packed],
  ['a git URL (the last commit)', () => `git+file://${checkout}`],
])(
  'installed from %s outside the checkout, the demo settles',
  async (_, source) => {
    const folder = await mkdtemp(join(scratch, 'user-'));
    await mkdir(join(folder, 'elsewhere'));
    await writeFile(join(folder, 'package.json'), '{}');
    await succeeds('npm', ['install', '--no-audit', '--no-fund', await source()], folder);

    expect(
      await succeeds(join(folder, 'node_modules/.bin/fleetwright'), ['demo', '--exit'], join(folder, 'elsewhere')),
    ).toContain('The fleet has settled');
  },
  TEN_MINUTES,
);

test('the Compose file is valid, and publishes on loopback only', async () => {
  const env = { POSTGRES_PASSWORD: 'a', HUB_KUBECONFIG: '/kubeconfig' };
  const { stdout } = await launch('docker-compose', ['config', '--format', 'json'], { cwd: checkout, env }).done;

  const ports = Object.values(JSON.parse(stdout).services).flatMap((service) => service.ports ?? []);
  expect(ports.map((port) => port.host_ip)).toEqual(['127.0.0.1', '127.0.0.1', '127.0.0.1']);
});
