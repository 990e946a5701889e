import { jest } from '@jest/globals';

// Only a guard against hangs; no test asserts on time.
jest.setTimeout(240_000);
