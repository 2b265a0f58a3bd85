import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { connectTo } from '../support/postgres.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

const AWKWARD = ['', 'NULL', '{a,"b"}', "it's ? NOW_MS $1", '\\x00\\', '😀\n'];

onEachStore('the database interface', (newDb) => {
  async function scratch() {
    const database = await connectTo(await newDb());
    const { key, integer, bytes } = database.dialect;
    await database.migrate(async (sql) => {
      await sql.script(`create table perdure.things (name ${key} primary key, size ${integer}, data ${bytes})`);
      return 1;
    });
    return database;
  }

  test('text, large numbers, bytes and nulls come back as they went in', async () => {
    const database = await scratch();
    const rows = AWKWARD.toSorted().map((name, index) => ({
      name,
      size: index === 0 ? null : Number.MAX_SAFE_INTEGER - index,
      data: index === 1 ? null : new Uint8Array([0, 92, 255, index]),
    }));
    await database.insert('things', rows);
    const found = await database.all('select * from perdure.things where name in (?) order by name', [AWKWARD]);
    expect(found.map((row) => ({ ...row, data: row.data && Uint8Array.from(row.data) }))).toEqual(rows);
  });

  test('an update sets each row by its key, also to null', async () => {
    const database = await scratch();
    await database.insert(
      'things',
      ['a', 'b', 'c'].map((name) => ({ name, size: 1 })),
    );
    await database.update('things', 'name', [{ name: 'a', size: null }]);
    await database.update('things', 'name', [
      { name: 'b', size: 5 },
      { name: 'absent', size: 6 },
    ]);
    const sizes = await database.all('select size from perdure.things order by name');
    expect(sizes.map(({ size }) => size)).toEqual([null, 5, 1]);
    const query = "select sum(size) as total, '?' as mark from perdure.things where name not in (?) and size > ?";
    expect(await database.all(query, [['c'], 0.5])).toEqual([{ total: 5, mark: '?' }]);
  });

  test('a write that fails takes its whole transaction with it', async () => {
    const database = await scratch();
    const clash = database.transaction(async (sql) => {
      for (const name of ['a', 'a', 'b']) await sql.insert('things', [{ name }]);
    });
    await expect(clash).rejects.toMatchObject({ code: 'store_failed', message: expect.stringMatching(/unique/i) });
    const thrown = database.transaction(async (sql) => {
      await sql.insert('things', [{ name: 'c' }]);
      throw new Error('Changed my mind');
    });
    await expect(thrown).rejects.toThrow('Changed my mind');
    expect(await database.all('select * from perdure.things')).toEqual([]);
  });

  test('a closed database says so', async () => {
    const database = await scratch();
    await database.close();
    await expect(database.all('select 1')).rejects.toMatchObject({ code: 'closed' });
  });

  test('an agent waits for approval, spends a budget and is forked, with NUL in its text', async () => {
    const echo = tool({
      name: 'echo',
      description: 'Echo.',
      input: z.object({}),
      approval: true,
      execute: () => 'a\0b',
    });
    const model = scriptedModel([{ calls: [{ tool: 'echo', args: {} }] }, 'done\0']);
    const runtime = await openRuntime({ db: await newDb(), agents: [agent({ name: 'a', model, tools: [echo] })] });
    const session = await runtime.start('a', 'go\0', { budget: { tokens: 1_000_000 } });
    const { requests } = await session.settled();
    await session.answer(requests[0].id, { decision: 'approve' });
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'done\0' });
    const events = await eventsOf(session);
    expect((await eventsOf(await session.fork())).slice(0, events.length)).toEqual(events);
  });
});
