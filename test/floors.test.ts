import { expect, test } from 'vitest';
import { problemsIn } from '../scripts/floors.mjs';

test.each([
  ['kernel/a.ts', "import { b } from '../store/b.js';", /store is not on a floor below kernel/],
  ['store/deep/a.ts', "import type {\n  B,\n} from '../../net/b.js';", /net is not on a floor below store/],
  ['tool/a.ts', "export * from '../model/b.js';", /model is not on a floor/],
  ['agent/a.ts', "const b = await import('../runtime/b.js');", /runtime is not on a floor/],
  ['server/a.ts', "import { b } from '../index.js';", /index.ts is not on a floor/],
  ['server/a.ts', "import '../client/b.js';", /client is not on a floor/],
  ['client/a.ts', "import { z } from 'zod';", /runs in browsers/],
  ['client/a.ts', "import { type B } from '../kernel/b.js';", /runs in browsers/],
  ['conversation/a.ts', "export { b } from '../kernel/b.js';", /runs in browsers/],
  ['harness/adk/a.ts', "import { b } from '../turn.js';", /an adapter uses only/],
  ['harness/adk/a.ts', "import type { B } from '../../kernel/b.js';", /an adapter uses only/],
  ['features/forks/a.ts', "sql.all('update perdure.sessions set status = ?')", /only store\/ may/],
  ['team/a.ts', "sql.update(\n  'sessions', 'uid', rows)", /only store\/ may/],
  ['server/a.ts', "sql.all('select key from perdure.inbox')", /has SQL/],
  ['attic/a.ts', '', /on no floor/],
])('%s may not have: %s', (file, text, problem) => {
  expect(problemsIn(file, text)).toEqual([expect.stringMatching(problem)]);
});

test.each([
  ['store/deep/a.ts', "import { b } from '../../kernel/b.js';\nimport { c } from '../c.js';\nimport pg from 'pg';"],
  ['client/a.ts', "import type { B } from '../api/b.js';\nimport { c } from '../conversation/c.js';"],
  ['harness/adk/a.ts', "import { b } from '../adapter.js';\nimport { c } from '../outside/c.js';"],
])('%s may have: %s', (file, text) => {
  expect(problemsIn(file, text)).toEqual([]);
});
