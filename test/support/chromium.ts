import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { TestContext } from 'vitest';
import { need } from './needs.js';

/** The path of an installed Chromium. Without one the test is skipped. */
export function needChromium(context: Pick<TestContext, 'skip'>) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const path = folders
    .flatMap((folder) => ['chromium', 'chromium-browser'].map((name) => join(folder, name)))
    .find(existsSync);
  need(context, path, 'Chromium is not on the PATH: install it, as with `apt-get install chromium`');
  return path;
}
