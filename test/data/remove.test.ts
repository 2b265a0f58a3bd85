import { agent, type Runtime, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { agree, shop } from '../fork/shop.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

/** How many rows each table that is not empty has. */
async function rowsIn({ core }: Runtime) {
  const counts: Record<string, number> = {};
  for (const table of 'sessions events inherits inbox requests snapshots holds records budgets'.split(' ')) {
    // The hash of a removed id is kept for a while, for readers who come back. The list of agents belongs to no session.
    const filter = table === 'records' ? "where kind not in ('removed', 'agent')" : '';
    const { length } = await core.store.database.all(`select 1 as found from perdure.${table} ${filter}`);
    if (length > 0) counts[table] = length;
  }
  return counts;
}

onEachStore('removal', (newDb) => {
  test('a whole tree goes, and its id starts afresh', async () => {
    const { runtime, story } = await shop(await newDb());
    const session = await story();
    await session.checkpoint('end');
    const child = String((await runtime.tree('s')).children[0]?.id);
    await expect(runtime.remove(child)).rejects.toThrow('Remove "s" instead');
    await expect(runtime.tenant('other').remove('s')).rejects.toMatchObject({ code: 'not_found' });
    expect(await runtime.remove('s')).toEqual({ removed: ['s', child] });
    expect(await rowsIn(runtime)).toEqual({});
    await runtime.start('clerk', 'hi', { id: 's' });
    expect(await session.settled()).toMatchObject({ output: 'Done: hi', usage: { steps: 1 } });
    expect(await session.checkpoints()).toEqual([]);
  });

  test('just the prefix that forks need is kept, with their cap, until the last one goes', async () => {
    const { runtime } = await shop(await newDb());
    const parent = await runtime.start('clerk', 'buy', { id: 's', budget: { tokens: 1e6 } });
    await agree(parent);
    const long = await parent.fork({ id: 'long', at: 8, input: 'hi' });
    const longSeq = (await long.settled()).seq;
    const short = await long.fork({ id: 'short', at: 3, input: 'hi' });
    const shortSeq = (await short.settled()).seq;
    const events = await eventsOf(short);
    await runtime.remove('s');
    expect((await rowsIn(runtime)).events).toBe(longSeq + shortSeq - 3);
    await runtime.remove('long');
    expect(await rowsIn(runtime)).toMatchObject({ events: shortSeq, budgets: 1 });
    expect(await eventsOf(short)).toEqual(events);
    await short.send('more');
    expect((await short.settled()).output).toBe('Done: more');
    await runtime.remove('short');
    expect(await rowsIn(runtime)).toEqual({});
  });

  test('a running session needs force, which frees its hold and fences its worker', async () => {
    const [called, reply] = [latch(), latch<string>()];
    const model = scriptedModel(() => {
      called.open();
      return reply.opened;
    });
    const db = await newDb();
    const runtime = await openRuntime({ db, agents: [agent({ name: 'slow', model })] });
    await runtime.budgets.set('team', { tokens: 1e6 });
    const session = await runtime.start('slow', 'hi', { id: 's', budget: 'team' });
    await called.opened;
    const { reservedTokens } = await runtime.budgets.get('team');
    expect(reservedTokens).toBeGreaterThan(0);
    const waiting = session.settled().catch((error) => error.code);
    await expect(runtime.remove('s')).rejects.toThrow('it is running');
    await runtime.remove('s', { force: true });
    expect(await waiting).toBe('not_found');
    reply.open('Too late.');
    await runtime.close();
    const after = await openRuntime({ db });
    expect(await after.budgets.get('team')).toMatchObject({ reservedTokens: 0, spentTokens: reservedTokens });
    expect(Object.keys(await rowsIn(after)).filter((table) => table !== 'records')).toEqual(['budgets']);
  });

  test('a fork made during a removal is whole or refused', async () => {
    const db = await newDb();
    const runtime = await openRuntime({ db, agents: [workflow({ name: 'echo', run: (_ctx, input) => input })] });
    const other = await openRuntime({ db });
    for (let round = 0; round < 12; round++) {
      const parent = await runtime.start('echo', 'hi');
      await parent.settled();
      const events = await eventsOf(parent);
      const remove = async () => {
        for (let read = 0; read < round; read++) await other.session(parent.id).state();
        await other.remove(parent.id);
      };
      const [fork] = await Promise.all([
        parent.fork().catch((error) => void expect(error.code).toBe('not_found')),
        remove(),
      ]);
      if (!fork) continue;
      await fork.settled();
      expect((await eventsOf(fork)).slice(0, events.length)).toEqual(events);
      await other.remove(fork.id);
    }
    expect(await rowsIn(runtime)).toEqual({});
  });

  test('prune takes only trees that are old and finished', async () => {
    const { runtime } = await shop(await newDb());
    const inputs = { old: 'hi', waiting: 'buy', due: 'hi', revived: 'hi' };
    for (const [id, input] of Object.entries(inputs)) await (await runtime.start('clerk', input, { id })).settled();
    await (await runtime.tenant('other').start('clerk', 'hi', { id: 'theirs' })).settled();
    await runtime.session('due').send('later', { at: Date.now() + 1e9 });
    await runtime.core.store.database.all('update perdure.sessions set created_at = 1, updated_at = 1');
    await runtime.session('revived').send('again');
    await runtime.session('revived').settled();
    const fork = await runtime.session('old').fork({ id: 'fork' });
    await fork.settled();
    const events = await eventsOf(fork);
    for (const dryRun of [true, false])
      expect(await runtime.prune({ olderThan: { days: 30 }, dryRun })).toEqual({ removed: ['old'] });
    expect((await runtime.sessions()).items.map(({ id }) => id).sort()).toEqual(['due', 'fork', 'revived', 'waiting']);
    expect(await eventsOf(fork)).toEqual(events);
  });
});
