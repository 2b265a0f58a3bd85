import { expect, test } from 'vitest';
import { startProcess } from './support/cli.js';

/** Prints each file that is imported, and at the end each that was required. */
const PROGRAM = `
  import { createRequire, register } from 'node:module';
  register('data:text/javascript,' + encodeURIComponent(\`
    import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(1, url + '\\\\n'), next(url, context));
  \`));
  await import('perdure');
  console.log(Object.keys(createRequire(import.meta.url).cache).join('\\n'));
`;

test('importing the package loads no library but the validator of JSON Schema', async () => {
  const { stdout } = await startProcess(process.execPath, ['--input-type=module', '--eval', PROGRAM]).done;
  const libraries = stdout.match(/(?<=[/\\](node_modules|dist[/\\]bundled)[/\\])[^/\\\n]+/g);
  expect([...new Set(libraries)].sort()).toEqual(['@cfworker']);
});
