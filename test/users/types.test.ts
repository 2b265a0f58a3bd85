import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { startProcess } from '../support/cli.js';

const TSC = resolve(import.meta.dirname, '../../node_modules/typescript/bin/tsc');
const FLAGS = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node';

test.each([
  ['callbacks know whom they serve, and AI SDK tools need no cast', 'unregistered.ts'],
  ['Register types the context everywhere', 'registered.ts'],
])('in the built types, %s', async (_behaviour, file) => {
  const args = [TSC, ...FLAGS.split(' '), join(import.meta.dirname, 'typed', file)];
  expect(await startProcess(process.execPath, args).done).toMatchObject({ status: 0, stdout: '' });
});
