import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineConfig, type Plugin } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { isBuilt } from './scripts/build-stamp.mjs';
import { needsOwnProcess } from './test/support/isolation.js';

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

const tests = fileURLToPath(new URL('test/', import.meta.url));
const isolated = readdirSync(tests, { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts') && needsOwnProcess(tests + name))
  .map((name) => `test/${name.replaceAll('\\', '/')}`);

/** A new checkout has no timings, so Vitest goes by size, and these short files would keep one core busy at the end. */
const SLOWEST =
  /test\/(simulation\/simulation|kernel\/processes|python\/.*|differential\/python-.*|chaos\/.*|budget\/fleet|team\/example|cli\/demo|data\/commands)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    // Vitest keeps a process only if the next file can share it, so the files that share stay together.
    const rank = ({ moduleId, project }: TestSpecification) =>
      (project.config.isolate ? 0 : 2) + (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/**
 * Gives tests the compiled modules in place of src/, which Node then loads and runs far faster than Vitest's runner would.
 * They cannot be mocked, so this is for the files that share a process, and only while the build is fresh.
 */
const compiledSource: Plugin = {
  name: 'compiled-source',
  enforce: 'pre',
  resolveId(specifier, importer = '') {
    const path = specifier.startsWith('.') ? resolve(dirname(importer), specifier) : specifier;
    if (!path.startsWith(source(''))) return undefined;
    return resolve(source('../.cache/modules'), relative(source(''), path).replace(/\.ts$/, '.js'));
  },
};

// Tests reach only loopback, and extra certificates are parsed at the start of each of their many processes.
delete process.env.NODE_EXTRA_CA_CERTS;

/** What every run of tests has, including those of test/k8s and test/live. */
export const base = defineConfig({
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
    testTimeout: 60_000,
    hookTimeout: 60_000,
    env: { DO_NOT_TRACK: '1', LANGSMITH_TRACING: 'false', OTEL_SDK_DISABLED: 'true' },
  },
});

export default defineConfig(({ mode }) => ({
  test: {
    // With `extends`, each project would start a PostgreSQL of its own, and ignore --maxWorkers.
    projects: [
      { name: 'isolated', include: isolated },
      {
        name: 'shared',
        include: ['test/**/*.test.ts'],
        exclude: isolated,
        isolate: false,
        setupFiles: ['test/support/shared-process.ts'],
        server: { deps: { external: [/\/\.cache\/modules\//] } },
      },
    ].map((own) => ({
      ...base,
      mode,
      plugins: own.name === 'shared' && isBuilt() ? [compiledSource] : [],
      test: { ...base.test, ...own },
    })),
    globalSetup: ['test/support/postgres-setup.ts'],
    // Many tests wait on processes of their own, so the default of one fewer than the cores leaves a small machine idle.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    sequence: { sequencer: SlowestFirst },
  },
}));
