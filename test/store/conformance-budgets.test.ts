import { expect, test } from 'vitest';
import type { Amount } from '../../src/kernel/store.js';
import { Budgets } from '../../src/store/budgets.js';
import { onEachStore } from '../support/stores.js';
import { connect, lease, running, start } from './fixtures.js';

const hold = (key: string, amount: Partial<Amount>, budgets = ['b']) => ({ reserve: [{ key, budgets, amount }] });

onEachStore('budgets', (newDb) => {
  async function capped(usd = 10) {
    const db = await newDb();
    const store = await connect(db);
    const budgets = new Budgets(store.database);
    await budgets.set('t', 'b', { usd });
    return { db, store, budgets, read: (name = 'b') => budgets.get('t', name) };
  }

  test('caps are changed part by part, and belong to one tenant', async () => {
    const { budgets } = await capped(9_000_000);
    expect(await budgets.set('t', 'b', { tokens: 5e9 })).toMatchObject({ usd: 9_000_000, tokens: 5e9, per: null });
    await budgets.set('t', 'b', { usd: null });
    await budgets.set('t', 'a', { usd: 0 });
    expect(await budgets.list('t')).toMatchObject([
      { name: 'a', usd: 0 },
      { name: 'b', usd: null, tokens: 5e9 },
    ]);
    expect(await budgets.get('other', 'b')).toBeUndefined();
  });

  test('a hold settles once: at what was spent, or in full if that is unknown', async () => {
    const { store, read } = await capped();
    const { commit } = await running(store);
    await commit([], hold('k1', { usd: 4, tokens: 40 }));
    await commit([], hold('k2', { usd: 0.2, tokens: 2 }));
    expect(await read()).toMatchObject({ reservedUsd: 4.2, reservedTokens: 42, spentUsd: 0 });
    await commit([], { settle: [{ key: 'k1', spent: { usd: 0.1, tokens: 7 } }, { key: 'k2' }] });
    await commit([], { settle: [{ key: 'k2' }] });
    expect(await read()).toMatchObject({ reservedUsd: 0, reservedTokens: 0, spentUsd: 0.3, spentTokens: 9 });
  });

  test('a refusal says why, and the rest of its commit stands', async () => {
    const { store } = await capped();
    const [first, second] = [await running(store), await running(store)];
    await first.commit([], hold('k', { usd: 6 }));
    for (const [amount, reason] of [
      [{ usd: 5 }, 'contended'],
      [{ usd: 11 }, 'exhausted'],
      [{ tokens: 1 }, 'unbounded'],
    ] as const) {
      expect(await second.commit(['e'], hold('k', amount))).toMatchObject({
        refused: [{ key: 'k', budget: 'b', reason, unit: 'usd', cap: 10 }],
      });
    }
    expect(await second.commit([], hold('k', { usd: 4 }))).toMatchObject({ refused: [] });
    expect(await store.pulse([second.uid])).toMatchObject([{ seq: 3 }]);
  });

  test('a hold is taken in all of its budgets or in none', async () => {
    const { store, budgets, read } = await capped();
    await budgets.set('t', 'tight', { usd: 1 });
    const { commit } = await running(store);
    expect(await commit([], hold('k', { usd: 2 }, ['b', 'tight']))).toMatchObject({ refused: [{ budget: 'tight' }] });
    expect(await read()).toMatchObject({ reservedUsd: 0 });
    await commit([], hold('k', { usd: 1 }, ['b', 'tight']));
    expect([await read(), await read('tight')]).toMatchObject([{ reservedUsd: 1 }, { reservedUsd: 1 }]);
  });

  test('a repeated or replaced hold counts once, and dropped holds cost nothing', async () => {
    const { store, read } = await capped();
    const { next, commit } = await running(store);
    const reserving = next([], hold('k', { usd: 6 }));
    await store.commit(reserving);
    expect(await store.commit(reserving)).toMatchObject({ refused: [] });
    await commit([], hold('k', { usd: 7 }));
    expect(await read()).toMatchObject({ reservedUsd: 7 });
    const refused = next([], hold('other', { usd: 7 }));
    await store.commit(refused);
    expect(await store.commit(refused)).toMatchObject({ refused: [{ key: 'other' }] });
    await commit([], { dropHolds: true });
    expect(await read()).toMatchObject({ reservedUsd: 0, spentUsd: 0 });
  });

  test('a hold outlives a crash, and only the new worker can settle it', async () => {
    const { store, read } = await capped();
    const session = await start(store);
    const old = await lease(store, session, { leaseMs: 0 });
    await old.commit([], hold('k', { usd: 3 }));
    const heir = await lease(store, session);
    expect(await old.commit([], { dropHolds: true })).toBe('fenced');
    await heir.commit([], { settle: [{ key: 'k' }] });
    expect(await read()).toMatchObject({ reservedUsd: 0, spentUsd: 3 });
  });

  test('holds from several connections never pass the cap', async () => {
    const { db, store, read } = await capped();
    const stores = [store, await connect(db), await connect(db)];
    const held = await Promise.all(Array.from({ length: 30 }, (_, n) => running(stores[n % 3])));
    const receipts = await Promise.all(held.map(({ commit }) => commit([], hold('k', { usd: 1 }))));
    expect(receipts.filter((receipt) => receipt !== 'fenced' && receipt.refused.length === 0)).toHaveLength(10);
    expect(await read()).toMatchObject({ reservedUsd: 10 });
  });

  test('a new period forgets what was spent, but not what is held', async () => {
    const { store, budgets, read } = await capped();
    await budgets.set('t', 'b', { per: 'month' });
    const { commit } = await running(store);
    await commit([], hold('spent', { usd: 8 }));
    await commit([], { settle: [{ key: 'spent' }], ...hold('held', { usd: 2 }) });
    await store.database.update('budgets', 'key', [{ key: 't/b', resets_at: 1 }]);
    expect(await commit([], hold('next', { usd: 8 }))).toMatchObject({ refused: [] });
    expect(await read()).toMatchObject({ spentUsd: 0, reservedUsd: 10 });
  });
});
