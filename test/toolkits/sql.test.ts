import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sqlTools } from 'perdure/toolkits';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/store/sqlite/driver.js';
import { query, withDatabase } from '../support/postgres-server.js';
import { onEachStore, tempDir } from '../support/stores.js';
import { call, callInSession } from './calls.js';

const SHOP = `create table items (id bigint, name text, sold date);
  insert into items values (1, 'it''s; --', '2020-02-29'), (9007199254740993, null, null)`;
const ENDLESS = 'with recursive n(i) as (select 1 union all select i + 1 from n)';

onEachStore('the SQL toolkit', (newDb, kind) => {
  /** On PostgreSQL the role may write, so that it is the toolkit's connection that is shown to refuse. */
  async function shop() {
    const db = await newDb();
    if (kind === 'sqlite') {
      const connection = connect(db);
      connection.exec(SHOP);
      connection.close();
      return db;
    }
    const role = `clerk_${randomUUID().slice(0, 8)}`;
    await query(
      db,
      `${SHOP}; create role ${role} login password 'dummy-password' in role pg_read_all_data, pg_write_all_data`,
    );
    onTestFinished(async () => void (await query(withDatabase(db, 'postgres'), `drop role ${role}`)));
    return Object.assign(new URL(db), { username: role, password: 'dummy-password' }).href;
  }

  test('an agent gets exact values, and parameters stay values', async () => {
    const kit = sqlTools({ db: await shop() });
    const sql = `select * from items where name = ${kind === 'sqlite' ? '?' : '$1'} or id > 1 order by id; -- done`;
    const { state } = await callInSession(kit, 'sql_query', { sql, params: ["it's; --"] });
    expect(JSON.parse(String(state.output))).toEqual({
      columns: ['id', 'name', 'sold'],
      rows: [
        [1, "it's; --", '2020-02-29'],
        ['9007199254740993', null, null],
      ],
      truncated: false,
    });
    expect(await call(kit, 'sql_schema')).toContain('items (id bigint, name text, sold date)');
  });

  test('the database refuses whatever is not one read', async () => {
    const db = await shop();
    const kit = sqlTools({ db });
    const copy = join(tempDir(), 'copy.db');
    const refusals: [string, RegExp][] =
      kind === 'sqlite'
        ? [
            ['with x as (select 1) delete from items returning *', /readonly/],
            ['select 1; delete from items', /one statement/],
            [`attach '${db}' as twin`, /not authorized/],
            [`vacuum into '${copy}'`, /readonly|authoriz/],
            ['pragma query_only = off', /not authorized/],
          ]
        : [
            ['delete from items', /syntax error/],
            ['with gone as (delete from items returning *) select * from gone', /data-modifying/],
            ['select 1; commit; delete from items', /multiple commands/],
            ['select * from items for update', /read-only transaction/],
            [`select set_config('transaction_read_only', 'off', false)`, /before any query/],
            [`copy items to '${copy}'`, /syntax error/],
          ];
    await Promise.all(refusals.map(([sql, why]) => expect(call(kit, 'sql_query', { sql }), sql).rejects.toThrow(why)));
    expect(existsSync(copy)).toBe(false);
    expect(await call(kit, 'sql_query', { sql: 'select count(*) from items' })).toMatchObject({ rows: [[2]] });
  });

  test('rows, size and time are limited', async () => {
    const db = await shop();
    const slow = call(sqlTools({ db, timeoutSeconds: 1 }), 'sql_query', { sql: `${ENDLESS} select max(i) from n` });
    const stopped = expect(slow).rejects.toThrow(/stopped at the limit of 1 s/);
    const kit = sqlTools({ db, maxRows: 2 });
    expect(await call(kit, 'sql_query', { sql: `${ENDLESS} select i from n` })).toMatchObject({
      rows: [[1], [2]],
      truncated: true,
    });
    const huge = kind === 'sqlite' ? 'hex(zeroblob(5000000))' : `repeat('a', 10000000)`;
    await expect(call(kit, 'sql_query', { sql: `select ${huge}` })).rejects.toThrow(/over 8 MB/);
    await stopped;
  });

  if (kind === 'postgres') {
    test('a superuser is refused, and a password is declared as a secret', async () => {
      await expect(call(sqlTools({ db: await newDb() }), 'sql_schema')).rejects.toThrow(/superuser.*create role/);
      expect(sqlTools({ db: 'postgres://me:pass%40word@db.test/shop' }).secrets).toContain('pass@word');
    });
  }
});

test('a SQLite file that is missing is named, and is not made', () => {
  const db = join(tempDir(), 'none.db');
  expect(() => sqlTools({ db })).toThrow(/no such file/);
  expect(existsSync(db)).toBe(false);
});
