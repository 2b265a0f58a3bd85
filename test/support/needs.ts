import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { TestContext } from 'vitest';

/** Skips a test whose prerequisite is missing, with the reason. Where all must be present, as in CI, it fails instead. */
export function need(context: Pick<TestContext, 'skip'>, present: unknown, reason: string): asserts present {
  if (present) return;
  if (process.env.PERDURE_TEST_ALL) throw new Error(`This test may not be skipped here: ${reason}`);
  context.skip(reason);
}

/** The folder of public data files, which are read in place. */
export const DATA = process.env.PERDURE_TEST_DATA ?? resolve(import.meta.dirname, '../../../shared/data');

/** The path of a public data file, which is a prerequisite as in `need`. */
export function needData(context: Pick<TestContext, 'skip'>, name: string) {
  const path = join(DATA, name);
  need(context, existsSync(path), `${path} is absent: set PERDURE_TEST_DATA to the folder that holds ${name}`);
  return path;
}
