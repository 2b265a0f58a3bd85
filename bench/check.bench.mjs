import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadAgentFile } from '../.cache/modules/cli/agent-file.js';
import { createRuntime } from '../dist/index.js';
import { compare } from './support/report.mjs';
import { query } from './support/stores.mjs';

const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const STARTED_AT_ONCE = 250;

const source = (key) => `
import { workflow } from 'perdure';

export default workflow({
  name: 'refunds',
  async run(ctx, order) {
    await ctx.step('look-up', () => ({ order, cents: 100 }), { effect: 'read' });
    await ctx.step('${key}', () => 'credited');
    await ctx.step('notify', () => 'sent');
    await ctx.receive('arrived');
  },
});
`;

/** Runs each session for real, as far as its wait. */
async function park(db, file, count) {
  const runtime = await createRuntime({ db, agents: (await loadAgentFile(file)).agents });
  const parkOne = async (order) => (await runtime.start('refunds', order)).settled();
  for (let done = 0; done < count; done += STARTED_AT_ONCE)
    await Promise.all(Array.from({ length: Math.min(STARTED_AT_ONCE, count - done) }, (_, at) => parkOne(done + at)));
  await runtime.close();
  if (db.includes('://')) await query(db, 'vacuum analyze');
}

/** The whole command, start-up included. */
function timeCheck(db, file, sessions, problems) {
  const start = performance.now();
  const args = [CLI, 'check', file, '--db', db, '--json'];
  const { stdout } = spawnSync(process.execPath, args, { maxBuffer: 2 ** 30, stdio: ['ignore', 'pipe', 'inherit'] });
  const ms = performance.now() - start;
  const report = JSON.parse(stdout);
  assert.equal(report.checked, sessions);
  assert.deepEqual(
    report.problems.map(({ reason }) => reason),
    Array(problems).fill('code_changed'),
  );
  return { ms, 'ms a session': ms / sessions };
}

export default async function check({ stores, scaled, runs }) {
  const sizes = [scaled(1000), scaled(10_000)];
  const dir = mkdtempSync(join(tmpdir(), 'perdure-check-'));
  const [same, renamed] = ['credit', 'issue-credit'].map((key) => {
    writeFileSync(join(dir, `${key}.mjs`), source(key));
    return join(dir, `${key}.mjs`);
  });
  // A check writes nothing, so every run reads the same two stores.
  const measure = async (name, dbs) => {
    for (const [index, db] of dbs.entries()) await park(db, same, sizes[index]);
    const labels = sizes.map((size) => `${size.toLocaleString('en')} sessions`);
    for (const file of [same, renamed]) {
      const title = `perdure check with ${file === same ? 'unchanged code' : 'a renamed step'}, on ${name}`;
      await compare(title, labels, runs, (label) => {
        const index = labels.indexOf(label);
        return timeCheck(dbs[index], file, sizes[index], file === same ? 0 : sizes[index]);
      });
    }
  };
  const on = (kind, name) => stores.lend(kind, (small) => stores.lend(kind, (large) => measure(name, [small, large])));
  try {
    await on('sqlite', 'SQLite');
    if (stores.hasPostgres()) await on('postgres', 'PostgreSQL');
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
