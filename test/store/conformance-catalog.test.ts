import { expect, test } from 'vitest';
import { Catalog, type SessionFilter } from '../../src/store/catalog.js';
import { Records } from '../../src/store/records.js';
import { onEachStore } from '../support/stores.js';
import { answer, approval, connect, HOUR_MS, lease, message, newSession, rest, running, start } from './fixtures.js';

const idsOf = (rows: { id: string }[]) => rows.map(({ id }) => id);

onEachStore('the catalog', (newDb) => {
  async function tree() {
    const store = await connect(await newDb());
    const root = await running(store, { id: 'root' });
    const made = newSession({ id: 'child', root: root.uid, parent: root.uid, depth: 1 });
    await root.commit(['a'], { sends: [{ to: made.uid, create: made, mail: message('go') }], ...rest('waiting') });
    return { store, catalog: new Catalog(store.database), root, child: await lease(store, made) };
  }

  test('sessions are listed newest first, by filter and by page', async () => {
    const { store, catalog } = await tree();
    const ids = ['50%', 'a_b', 'AxB', 'wow!'];
    for (const [n, id] of ids.entries()) {
      const { uid } = await start(store, { id, harness: n ? 'h' : 'odd', uid: `u${n}` });
      await store.database.update('sessions', 'uid', [{ uid, created_at: n < 2 ? 1000 : 2000 }]);
    }
    await start(store, { tenant: 'other' });
    const list = async (filter: Partial<SessionFilter>) =>
      idsOf(await catalog.sessions({ tenant: 't', limit: 9, ...filter }));
    expect(await list({})).toEqual(['root', ...ids.toReversed()]);
    expect(await list({ after: [2000, 'u3'], limit: 2 })).toEqual(['AxB', 'a_b']);
    expect(await list({ status: 'waiting' })).toEqual(['root']);
    expect(await list({ agent: 'odd' })).toEqual(['50%']);
    expect(await list({ since: 2000, until: 2001 })).toEqual(['wow!', 'AxB']);
    for (const [search, id] of [
      ['%', '50%'],
      ['a_', 'a_b'],
      ['axb', 'AxB'],
      ['!', 'wow!'],
    ])
      expect(await list({ search })).toEqual([id]);
  });

  test('it finds trees, forks and unfinished work', async () => {
    const { store, catalog, root, child } = await tree();
    const fork = await running(store, { id: 'fork', lineage: [{ uid: root.uid, seq: 1 }] });
    await fork.commit([], rest('completed'));
    expect(idsOf(await catalog.tree(root.uid)).toSorted()).toEqual(['child', 'root']);
    expect(idsOf(await catalog.heirs(root.uid))).toEqual(['fork']);
    expect(idsOf(await catalog.unfinished('t'))).toEqual(['root']);
    expect(await catalog.byUid(child.uid)).toMatchObject({ id: 'child', parent: root.uid });
    expect(Math.abs((await catalog.now()) - Date.now())).toBeLessThan(HOUR_MS);
  });

  test.for([
    ['sleeps', {}, false],
    ['asks a person', { opened: [approval('r1')] }, true],
    [
      'waits for a signal',
      { summary: { usage: { steps: 0, inputTokens: 0, outputTokens: 0, usd: 0 }, outside: true } },
      true,
    ],
  ] as const)('whether a tree whose child %s is at rest', async ([, fields, rests]) => {
    const { catalog, root, child } = await tree();
    expect(await catalog.atRest(root.uid)).toBe(false);
    await child.commit([], { ...structuredClone(fields as object), ...rest('waiting') });
    expect(await catalog.atRest(root.uid)).toBe(rests);
  });

  test("a child's requests are listed under its root and tenant until they are answered", async () => {
    const { store, catalog, root, child } = await tree();
    await child.commit([], { opened: [approval('r1'), approval('r2')] });
    const open = async () => (await catalog.requestsOfTree(root.uid)).map(({ request }) => request.id);
    expect(await open()).toEqual(['r1', 'r2']);
    const [first] = await catalog.requestsOfTenant('t', 1);
    expect(first).toMatchObject({
      request: { id: 'r1', args: { id: 'r1' } },
      uid: child.uid,
      key: 'k-r1',
      turn: 1,
      open: true,
    });
    expect(await catalog.requestsOfTenant('t', 9, first.position)).toMatchObject([{ request: { id: 'r2' } }]);
    expect(await catalog.requestsOfTenant('other', 9)).toEqual([]);
    await store.deliver(child.uid, answer('a', 'r1'));
    expect(await open()).toEqual(['r2']);
    expect(await catalog.request(root.uid, 'r1')).toMatchObject({ open: false });
    expect(await catalog.request(root.uid, 'r9')).toBeUndefined();
  });
});

onEachStore('records', (newDb) => {
  test('they are kept apart by kind and tenant, and listed by prefix in byte order', async () => {
    const { database } = await connect(await newDb());
    const records = new Records(database, 'kind');
    for (const key of ['a/b', 'a/B', 'a/😀', 'a0', 'a']) await records.put('t', key, { key });
    await records.put('t', 'a', 'new\0\ud800');
    await records.put('other', 'a/x', 1);
    await new Records(database, 'another').put('t', 'a/y', 1);
    expect((await records.list('t', 'a/')).map(({ key }) => key)).toEqual(['a/B', 'a/b', 'a/😀']);
    expect(await records.get('t', 'a')).toBe('new\0\ud800');
    expect(await records.all()).toHaveLength(6);
    expect([await records.delete('t', 'a'), await records.delete('t', 'a'), await records.get('t', 'a')]).toEqual([
      true,
      false,
      undefined,
    ]);
  });

  test('of two who add one key, one wins', async () => {
    const db = await newDb();
    const both = [new Records((await connect(db)).database, 'kind'), new Records((await connect(db)).database, 'kind')];
    const added = await Promise.all(both.map((records, n) => records.add('t', 'k', n)));
    expect(added.toSorted()).toEqual([false, true]);
    expect(await both[0].get('t', 'k')).toBe(added.indexOf(true));
  });
});
