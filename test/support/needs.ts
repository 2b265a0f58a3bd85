import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { TestContext } from 'vitest';

/** Skips a test whose prerequisite is missing, with the reason. Where all must be present, as in CI, it fails instead. */
export function need(context: Pick<TestContext, 'skip'>, present: unknown, reason: string): asserts present {
  if (present) return;
  if (process.env.PERDURE_TEST_ALL) throw new Error(`This test may not be skipped here: ${reason}`);
  context.skip(reason);
}

/** The path of a public data file, which is read in place. Without the folder the test is skipped, in CI too. */
export function needData(context: Pick<TestContext, 'skip'>, name: string) {
  const path = join(process.env.PERDURE_TEST_DATA ?? resolve(import.meta.dirname, '../../../shared/data'), name);
  if (!existsSync(path)) context.skip(`${name} is absent: set PERDURE_TEST_DATA to the folder that holds it`);
  return path;
}
