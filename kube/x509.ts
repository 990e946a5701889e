import 'reflect-metadata';

// The library needs the polyfill above to be loaded first, so everything imports it from here.
export * from '@peculiar/x509';
