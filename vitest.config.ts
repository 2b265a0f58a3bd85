import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

/** A new checkout has no timings, so Vitest goes by size, and these short files would keep one core busy at the end. */
const SLOWEST = /test\/(simulation\/simulation|kernel\/processes|python\/frameworks)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

// Tests reach only loopback, and extra certificates are parsed at the start of each of their many processes.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  // Tests import the package by its name and get the source. Processes that they start get dist/.
  resolve: {
    alias: [
      { find: /^perdure$/, replacement: source('index.ts') },
      {
        find: /^perdure\/(a2a|langgraph|langchain|adk|openai-agents|gemini|acp|python)$/,
        replacement: source('harness/$1/index.ts'),
      },
      // The console's private name for the fold, which the package does not export.
      { find: /^#conversation$/, replacement: source('conversation/index.ts') },
      { find: /^perdure\/files$/, replacement: source('agent-files/index.ts') },
      { find: /^perdure\/([a-z-]+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/postgres-setup.ts'],
    // Many tests wait on processes of their own, so the default of one fewer than the cores leaves a small machine idle.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    sequence: { sequencer: SlowestFirst },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    env: { DO_NOT_TRACK: '1', LANGSMITH_TRACING: 'false', OTEL_SDK_DISABLED: 'true' },
  },
});
