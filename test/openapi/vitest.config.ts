import { defineConfig } from 'vitest/config';
import { base } from '../../vitest.config.js';

export default defineConfig({
  resolve: base.resolve,
  test: { env: base.test?.env, include: ['test/openapi/*.real.ts'], testTimeout: 600_000, reporters: 'verbose' },
});
