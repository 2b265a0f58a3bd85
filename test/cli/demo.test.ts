import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { startProcess } from '../support/cli.js';
import { sqliteDb } from '../support/stores.js';

test('npm start is killed in mid-charge, resumes, leaves one charge in the ledger, and catches a deploy', async () => {
  const options = { cwd: resolve(import.meta.dirname, '../..'), env: { PERDURE_DB: sqliteDb(), PERDURE_MODEL: '' } };
  // Without `prestart`, whose build would take dist/ from under the other tests.
  const { status, stdout, stderr } = await startProcess('npm', ['start', '--ignore-scripts'], options).done;
  expect(stdout).toMatch(
    /is scripted[\s\S]*approves by itself[\s\S]*SIGKILL[\s\S]*\$12\.00.*R-1001[\s\S]*shows 1 charge\./,
  );
  expect(stderr).toContain('settled by reconcile');
  expect(stdout).toMatch(/1 session would be held[\s\S]*goods are back[\s\S]*shows 1 credit\./);
  expect(stderr).toContain('held (code_changed)');
  expect(stderr.match(/not run: "refund:INV-7"/g)).toHaveLength(2);
  expect(stderr).toContain('has used 600 of 1000 units');
  expect(stdout).toContain('shows 1 refund.');
  expect(status).toBe(0);
});
