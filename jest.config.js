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

export default {
  // The tests mostly wait for servers, so two at a time suit even two cores.
  maxWorkers: 2,
  workerIdleMemoryLimit: '1GB',
  projects: [
    project('default', ['unit', 'core', 'families']),
    project('upstream', ['families', 'upstream'], { USES_UPSTREAM_CRDS: true }),
    project('install', ['install']),
    project('interop', ['interop'], { USES_UPSTREAM_CRDS: true }),
  ],
};
