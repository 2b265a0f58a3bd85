// The floor: no runtime, only two fsynced commits a step, shared between the sessions that are ready.
import { setImmediate as nextTick } from 'node:timers/promises';

const TABLE = 'create table if not exists events (id text, seq integer, data text, primary key (id, seq))';

async function sqlite(path) {
  const db = (await import('../../.cache/modules/store/sqlite/driver.js')).connect(path);
  db.exec(`pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on; ${TABLE}`);
  const insert = db.prepare('insert into events values (?, ?, ?)');
  return {
    write(rows) {
      db.exec('begin immediate');
      for (const row of rows) insert.run(...row);
      db.exec('commit');
    },
    read: (id) => db.prepare('select data from events where id = ? order by seq').all(id),
    copy: (id, to) => db.prepare('insert into events select ?, seq, data from events where id = ?').run(to, id),
    close: () => db.close(),
  };
}

async function postgres(url) {
  const client = new (await import('pg')).Client(url);
  await client.connect();
  await client.query(`set synchronous_commit = on; ${TABLE}`);
  const text = 'insert into events select * from unnest($1::text[], $2::integer[], $3::text[])';
  return {
    write: (rows) =>
      client.query({ name: 'insert', text, values: [0, 1, 2].map((column) => rows.map((row) => row[column])) }),
    close: () => client.end(),
  };
}

export async function open(db, workload) {
  const store = await (db.includes('://') ? postgres(db) : sqlite(db));
  let group;
  let written = Promise.resolve();
  const commit = (id, seq, event) => {
    if (!group) {
      const rows = [];
      group = rows;
      written = written.then(nextTick).then(() => {
        group = undefined;
        return store.write(rows);
      });
    }
    group.push([id, seq, JSON.stringify(event)]);
    return written;
  };
  const run = async (id, from = 0) => {
    for (let replies = from; ; replies++) {
      const args = await workload.model(replies);
      await commit(id, 2 * replies, { role: 'assistant', args });
      if (!args) return;
      await commit(id, 2 * replies + 1, { role: 'tool', content: workload.tool(args) });
    }
  };
  const resume = async (id) =>
    run(id, store.read(id).filter(({ data }) => JSON.parse(data).role === 'assistant').length);
  const fork = async (id) => {
    store.copy(id, 'fork');
    return resume('fork');
  };
  return { run, resume, fork, close: store.close };
}
