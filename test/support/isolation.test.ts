import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from './cli.js';
import { needsOwnProcess } from './isolation.js';

const USES_HELPER = "import { test } from 'vitest';\nimport {\n  help,\n} from './helper.js';\ntest('x', help);\n";

function isolated(testFile: string, helper = '') {
  return needsOwnProcess(join(project({ 'a.test.ts': testFile, 'helper.ts': helper }).dir, 'a.test.ts'));
}

test('a test file that leaves its process alone may share it', () => {
  expect(isolated(USES_HELPER, "import { z } from 'zod';\nexport const help = vi.fn(() => process.env.A === z);")).toBe(
    false,
  );
});

test.for([
  "vi.mock('pg');",
  'vi.useFakeTimers();',
  "process.env.A = 'b';",
  'globalThis.fetch = other;',
  "process.on('SIGTERM', stop);",
  "import { StateGraph } from '@langchain/langgraph';",
  "await import('a-package-that-nobody-has-judged');",
])('a test file is isolated if it or its helper has: %s', (line) => {
  expect([isolated(line), isolated(USES_HELPER, line)]).toEqual([true, true]);
});

test('a test file is isolated if its helper declares a hook on import', () => {
  expect(isolated(USES_HELPER, 'afterAll(close);')).toBe(true);
});
