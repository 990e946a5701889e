import { ALL_BINARIES, findBinaries } from '../../dist/sandbox/binaries/find.js';

/** Fetches the servers once, before tests run side by side. */
export default async function globalSetup() {
  await findBinaries(ALL_BINARIES, (text) => console.error(text));
}
