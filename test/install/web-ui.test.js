import { chromium } from 'playwright-core';
import which from 'which';
import { renderKubeconfig } from '../../kube/kubeconfig.ts';
import { addHiveCluster } from '../../sandbox/hive.ts';
import { deadServer } from '../support/dead-server.js';
import { eventually } from '../support/eventually.js';
import { addCluster, importConfig } from '../support/import.js';
import { useWorld } from '../support/world.js';

let page;
const world = useWorld({}, async () => {
  await world.run({ ...importConfig(world), webUi: world.temporalServer.uiUrl });
  await addCluster(world, 'waiting');
  await addHiveCluster(world.hub, {
    name: 'failing',
    kubeconfig: renderKubeconfig({ server: await deadServer(), token: 'a' }),
  });
  await eventually(async () =>
    expect((await world.list()).map(({ phase }) => phase)).toEqual(['ImportFailed', 'Waiting']),
  );

  const browser = await chromium.launch({
    executablePath: await which('chromium'),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  world.sandbox.own(() => browser.close());
  page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
});

test('in the Web UI a person filters by phase, reads what is awaited, and pauses the workflow', async () => {
  await page.goto(
    `${world.temporalServer.uiUrl}/namespaces/default/workflows?query=${encodeURIComponent('FleetPhase="Waiting"')}`,
  );
  await page.getByRole('link', { name: 'import:waiting' }).waitFor();
  expect(await page.getByRole('link', { name: 'import:failing' }).count()).toBe(0);

  await page.getByRole('link', { name: 'import:waiting' }).click();
  await page.getByText('User Metadata').first().click();
  await page.frameLocator('iframe').last().getByText('Waiting for credentials').waitFor();

  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  await page.getByRole('dialog', { name: 'Send a Signal' }).getByTestId('signal-select').click({ force: true });
  await page.getByRole('option', { name: /^pause/ }).click();
  await page.getByRole('dialog', { name: 'Send a Signal' }).getByRole('button', { name: 'Submit' }).click();

  await world.reach('import:waiting', { health: 'Paused' });
});

test.each([
  '![x](http://a.example) <b>bold</b> www.a.example a@b.example $x$ `!#%&()*+,-./:;<=>?@[\\]^_{|}~',
  `kubectl patch -p '{"a":"<b>[x](http://a.example)"}'`,
])("a user's text shows as typed, and never as a link or an image (%#)", async (reason) => {
  await world.signalWorkflow('import:failing', 'pause', { reason });
  await world.reach('import:failing', { health: 'Paused', message: reason });

  await page.goto(
    (await world.cli('why', 'failing', '-o', 'json').then(({ stdout }) => JSON.parse(stdout))).items[0].link,
  );
  await page.getByText('User Metadata').first().click();

  const details = page.frameLocator('iframe').last();
  await eventually(async () => expect(await details.locator('body').innerText()).toContain(reason));
  expect(await details.locator('a, img, b').count()).toBe(0);
});
