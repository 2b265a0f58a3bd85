import { defineConfig, mergeConfig } from 'vitest/config';
import { base } from '../../vitest.config.js';

export default mergeConfig(
  base,
  defineConfig({
    test: {
      include: ['test/next/*.next.ts'],
      globalSetup: ['test/support/postgres-setup.ts'],
      testTimeout: 600_000,
      hookTimeout: 600_000,
      env: { NEXT_TELEMETRY_DISABLED: '1' },
    },
  }),
);
