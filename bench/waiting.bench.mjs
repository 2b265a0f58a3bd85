import assert from 'node:assert/strict';
import { createRuntime } from '../dist/index.js';
import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';
import { query } from './support/stores.mjs';
import { sleeper } from './support/wake.mjs';

const LOAD = { sessions: 50, perSecond: 50, seconds: 4 };

/** What differs between one copy of a row and the next. */
const NEW_UID = "uid || lpad(n::text, 9, '0')";
const VARIED = {
  sessions: { uid: NEW_UID, root: NEW_UID, id: "'copy-' || n", due_at: 'due_at + n' },
  events: { uid: NEW_UID },
  inbox: { uid: NEW_UID, key: `replace(key, uid, ${NEW_UID})` },
};

/** Parks one real session for a week, and has the database copy its rows. */
async function fill(db, count) {
  const runtime = await createRuntime({ db, agents: [sleeper] });
  const session = await runtime.start('sleeper', null);
  for await (const { type } of session.events({ follow: true })) if (type === 'wait.started') break;
  await runtime.close();
  for (const [table, varied] of Object.entries(VARIED)) {
    const columns = Object.keys((await query(db, `select * from perdure.${table}`))[0]);
    const values = columns.map((column) => varied[column] ?? column);
    await query(
      db,
      `insert into perdure.${table} (${columns}) select ${values} from generate_series(2, ${count}) n, perdure.${table}`,
    );
  }
  await query(db, 'vacuum analyze');
  await query(db, 'checkpoint');
  assert.deepEqual(await query(db, "select count(*)::int from perdure.sessions where status = 'waiting'"), [{ count }]);
}

/** A query plan that scans the waiting sessions shows here. */
async function rowsRead(db) {
  const [{ rows }] = await query(db, 'select sum(seq_tup_read + idx_tup_fetch) as rows from pg_stat_user_tables');
  return Number(rows);
}

export default async function waiting(bench) {
  const { stores } = bench;
  if (!stores.hasPostgres()) return;
  const count = bench.scaled(1_000_000);
  const measure = async (db) => {
    const before = await rowsRead(db);
    const { 'wake-ups a second': _, ...figures } = await inNewProcess(
      new URL('support/wake.mjs', import.meta.url),
      'handle',
      { db, ...LOAD },
    );
    return { ...figures, 'rows read': (await rowsRead(db)) - before, 'stored MB': (await stores.bytesOf(db)) / 1e6 };
  };
  await stores.lend('postgres', async (full) => {
    await fill(full, count);
    const title = `A worker's wake delay and memory with ${count.toLocaleString('en')} sessions waiting, on PostgreSQL`;
    await compare(title, ['empty', 'full'], bench.runs, (which) =>
      which === 'full' ? measure(full) : stores.lend('postgres', measure),
    );
  });
}
