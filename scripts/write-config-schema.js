// Writes fleetwright.schema.json. A test fails when the file is out of date.
import { writeFile } from 'node:fs/promises';
import { configJsonSchema } from '../dist/workers/config.js';

await writeFile(
  new URL('../fleetwright.schema.json', import.meta.url),
  `${JSON.stringify(configJsonSchema(), undefined, 2)}\n`,
);
