const project = (displayName, folders, globals = {}) => ({
  displayName,
  globals,
  testMatch: folders.map((folder) => `<rootDir>/test/${folder}/**/*.test.js`),
  globalSetup: '<rootDir>/test/support/global-setup.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/timeouts.js'],
  modulePathIgnorePatterns: ['<rootDir>/dist'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
});

// Run apart, which keeps `npm test` within ten minutes on two cores.
const SLOW = [
  'core/limits',
  'core/operating',
  'core/processes',
  'families/providers/openshift',
  'families/deployables/delivery',
  'families/observability/removal',
].map((name) => `<rootDir>/test/${name}.test.js`);

export default {
  maxWorkers: 2,
  workerIdleMemoryLimit: '1GB',
  projects: [
    { ...project('default', ['unit', 'core', 'families']), testPathIgnorePatterns: SLOW },
    { ...project('slow', []), testMatch: SLOW },
    project('upstream', ['families', 'upstream'], { USES_UPSTREAM_CRDS: true }),
    project('install', ['install']),
    project('interop', ['interop'], { USES_UPSTREAM_CRDS: true }),
  ],
};
