import { expect, test } from 'vitest';
import type { Store } from '../../src/kernel/store.js';
import { changeControl } from '../../src/store/controls.js';
import { onEachStore } from '../support/stores.js';
import { claim, connect, HOUR_MS, lease, rest, running, start } from './fixtures.js';

const startMany = (store: Store, count: number, tenant = 't') =>
  Promise.all(Array.from({ length: count }, () => start(store, { tenant })));

onEachStore('claims', (newDb) => {
  test('a worker claims only its own harnesses and trees, up to its limit', async () => {
    const store = await connect(await newDb());
    const [first] = await startMany(store, 4);
    const foreign = await start(store, { harness: 'other' });
    expect(await claim(store, { harnesses: [] })).toEqual([]);
    expect(await claim(store, { roots: [] })).toEqual([]);
    expect(await claim(store, { roots: [first.uid, foreign.uid] })).toMatchObject([
      { uid: first.uid, epoch: 1, crashes: 0, takeover: false },
    ]);
    expect(await claim(store, { limit: 2 })).toHaveLength(2);
    expect(await claim(store)).toHaveLength(1);
    expect(await claim(store, { harnesses: ['h', 'other'] })).toMatchObject([{ uid: foreign.uid }]);
  });

  test('the session that has been due longest goes first, and one not yet due stays', async () => {
    const store = await connect(await newDb());
    const held = [await running(store), await running(store), await running(store)];
    for (const [n, wakeAt] of [2000, 1000, Date.now() + HOUR_MS].entries())
      await held[n].commit([], rest('waiting', 1, wakeAt));
    expect(await claim(store, { limit: 1 })).toMatchObject([{ uid: held[1].uid, dueAt: 1000, epoch: 2 }]);
    expect(await claim(store)).toMatchObject([{ uid: held[0].uid }]);
  });

  test('connections that claim at once never get the same session', async () => {
    const db = await newDb();
    const stores = [await connect(db), await connect(db), await connect(db)];
    const sessions = await startMany(stores[0], 90);
    const taken: string[] = [];
    const drain = async (store: Store) => {
      for (let got = await claim(store, { limit: 4 }); got.length > 0; got = await claim(store, { limit: 4 }))
        taken.push(...got.map(({ uid }) => uid));
    };
    await Promise.all(stores.map(drain));
    expect(taken.toSorted()).toEqual(sessions.map(({ uid }) => uid).toSorted());
  });

  test('a lease that ran out is taken over, unless it was renewed first', async () => {
    const store = await connect(await newDb());
    const kept = await lease(store, await start(store), { leaseMs: 0 });
    const lost = await lease(store, await start(store), { leaseMs: 0 });
    expect(await store.renew([kept, { uid: lost.uid, epoch: 7 }, { uid: 'unknown', epoch: 1 }], HOUR_MS)).toEqual([
      kept.uid,
    ]);
    expect(await claim(store)).toMatchObject([{ uid: lost.uid, epoch: 2, crashes: 1, takeover: true }]);
  });

  test("one tenant's backlog does not starve another, and a worker's load counts", async () => {
    const store = await connect(await newDb());
    await startMany(store, 20, 'big');
    await startMany(store, 6, 'small');
    const tenants = async (query: object) =>
      (await claim(store, query)).map(({ session }) => session.tenant).toSorted();
    expect(await tenants({ limit: 4 })).toEqual(['big', 'big', 'small', 'small']);
    expect(await tenants({ limit: 3, load: new Map([['big', 5]]) })).toEqual(['small', 'small', 'small']);
    expect(await tenants({ limit: 4 })).toEqual(['big', 'big', 'big', 'small']);
  });

  test("a tenant's limit holds across connections, and frees up with a release", async () => {
    const db = await newDb();
    const [store, other] = [await connect(db), await connect(db)];
    const first = await running(store);
    await startMany(store, 10);
    await store.database.update('tenants', 'name', [{ name: 't', max_running: 3 }]);
    expect((await Promise.all([claim(store), claim(other), claim(store), claim(other)])).flat()).toHaveLength(2);
    await first.commit([], rest('completed'));
    expect(await claim(other)).toHaveLength(1);
  });

  test('after two crashes a session goes only to a worker that asks for suspects', async () => {
    const store = await connect(await newDb());
    const suspect = await start(store);
    await lease(store, suspect, { leaseMs: 0 });
    await lease(store, suspect, { leaseMs: 0 });
    const innocent = await start(store);
    const query = { owner: 'w', harnesses: ['h'], limit: 9, leaseMs: HOUR_MS };
    expect(await store.claim(query)).toMatchObject({ claimed: [{ uid: innocent.uid }], suspectsDue: true });
    await start(store);
    expect(await claim(store, { suspects: true })).toMatchObject([{ uid: suspect.uid, crashes: 2 }]);
  });

  test('progress forgives crashes, and a commit without progress does not', async () => {
    const store = await connect(await newDb());
    const session = await start(store);
    await lease(store, session, { leaseMs: 0 });
    await (await lease(store, session, { leaseMs: 0 })).commit(['intent']);
    const third = await lease(store, session, { leaseMs: 0, suspects: true });
    expect(third.crashes).toBe(2);
    await third.commit(['outcome'], { progress: true });
    expect(await claim(store)).toMatchObject([{ crashes: 1 }]);
  });

  test.for([
    ['t', 'tenant'],
    ['t', 'agent:h'],
    ['*', 'agent:h'],
  ] as const)('nothing is claimed while %j is off', async ([tenant, key]) => {
    const store = await connect(await newDb());
    await start(store);
    await changeControl(store.database, tenant, key, { time: 1 });
    expect(await claim(store)).toEqual([]);
    await changeControl(store.database, tenant, key, undefined);
    expect(await claim(store)).toHaveLength(1);
  });
});
