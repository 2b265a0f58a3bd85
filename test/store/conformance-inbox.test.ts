import { expect, test } from 'vitest';
import { onEachStore } from '../support/stores.js';
import {
  answer,
  approval,
  claim,
  connect,
  HOUR_MS,
  mailOf,
  message,
  newSession,
  rest,
  running,
  start,
} from './fixtures.js';

onEachStore('the inbox', (newDb) => {
  test('an id is delivered once, even after it was consumed', async () => {
    const store = await connect(await newDb());
    const { uid, commit } = await running(store);
    const mail = message('a/b, "c" {😀}\\');
    expect(await Promise.all([store.deliver(uid, mail), store.deliver(uid, mail)])).toEqual(['delivered', 'duplicate']);
    expect(await mailOf(store, uid)).toEqual(['start', mail.id]);
    await commit([], { consume: (await store.inbox(uid)).items });
    expect(await store.deliver(uid, mail)).toBe('duplicate');
    expect(await store.inbox(uid)).toEqual({ items: [], delivered: 2, more: false, nextAt: null });
    expect(await store.deliver((await start(store)).uid, mail)).toBe('delivered');
    expect(await store.deliver('unknown', mail)).toBe('missing');
  });

  test('deliveries from two connections are numbered without gaps or repeats', async () => {
    const db = await newDb();
    const stores = [await connect(db), await connect(db)];
    const { uid } = await start(stores[0]);
    const sendAll = async (side: number) => {
      for (let n = 0; n < 20; n++)
        for (const id of [`own${side}.${n}`, `both${n}`])
          await stores[side].deliver(uid, { id, body: { kind: 'signal', topic: 'x', value: n } });
    };
    await Promise.all([sendAll(0), sendAll(1)]);
    expect((await stores[0].inbox(uid)).items.map(({ number }) => number)).toEqual(
      Array.from({ length: 61 }, (_, n) => n + 1),
    );
  });

  test('a full inbox refuses messages, but takes a cancel, an event and a repeat', async () => {
    const db = await newDb();
    const [store, other] = [await connect(db), await connect(db)];
    const { uid, commit } = await running(store);
    const rules = { maxUnread: 3 };
    const results = await Promise.all(
      [0, 1, 2, 3, 4, 5].map((n) => (n % 2 ? store : other).deliver(uid, message(`m${n}`), rules)),
    );
    expect(results.toSorted()).toEqual(['delivered', 'delivered', 'full', 'full', 'full', 'full']);
    expect(await store.deliver(uid, message('start'), rules)).toBe('duplicate');
    expect(await store.deliver(uid, { id: 'c', body: { kind: 'cancel' } }, rules)).toBe('delivered');
    expect(await store.deliver(uid, { id: 'e', body: { kind: 'event', type: 'x', data: {} } }, rules)).toBe(
      'delivered',
    );
    await commit([], { consume: (await store.inbox(uid)).items.slice(0, 1) });
    expect(await store.deliver(uid, message(`m${results.indexOf('full')}`), rules)).toBe('delivered');
    expect(await store.deliver(uid, message('more'), rules)).toBe('full');
  });

  test('only the first messages are listed, and a cancel behind them is seen', async () => {
    const store = await connect(await newDb());
    const { uid } = await start(store);
    const ids = Array.from({ length: 30 }, (_, n) => `m${n}`);
    await Promise.all(ids.map((id) => store.deliver(uid, message(id))));
    await store.deliver(uid, { id: 'cancel', body: { kind: 'cancel' } });
    expect(await mailOf(store, uid)).toEqual(['start', ...ids.slice(0, 15), 'cancel']);
    expect(await store.inbox(uid)).toMatchObject({ more: true, delivered: 32 });
  });

  test('future-dated mail is hidden, and sets the wake time', async () => {
    const store = await connect(await newDb());
    const session = newSession();
    const at = Date.now() + HOUR_MS;
    await store.create(session, [message('later', { at: at + 5 }), message('soon', { at })]);
    expect(await store.inbox(session.uid)).toEqual({ items: [], delivered: 2, more: false, nextAt: at });
    expect(await mailOf(store, session.uid, { all: true })).toEqual(['later', 'soon']);
    expect(await store.find('t', session.id)).toMatchObject({ status: 'completed', wakeAt: at });
    expect(await claim(store)).toEqual([]);
    await store.deliver(session.uid, message('past', { at: 5 }));
    expect(await mailOf(store, session.uid)).toEqual(['past']);
    expect(await claim(store)).toHaveLength(1);
  });

  test('mail for an idle session only is refused during a turn', async () => {
    const store = await connect(await newDb());
    const [parked, done] = [await running(store), await running(store)];
    const offer = (uid: string, id: string) => store.deliver(uid, message(id), { ifIdle: true });
    expect(await offer(parked.uid, 'a')).toBe('busy');
    await Promise.all([parked.commit([], rest('waiting')), done.commit([], rest('completed'))]);
    expect(await offer(parked.uid, 'a')).toBe('busy');
    expect(await Promise.all([offer(done.uid, 'a'), offer(done.uid, 'b')])).toEqual(['delivered', 'busy']);
  });

  test('a parked session is woken by a signal, but not by a queued message', async () => {
    const store = await connect(await newDb());
    const { uid, commit } = await running(store);
    await commit([], rest('waiting'));
    await store.deliver(uid, message('queued'));
    expect(await claim(store)).toEqual([]);
    await store.deliver(uid, { id: 's', body: { kind: 'signal', topic: 'x', value: 1 } });
    expect(await claim(store)).toMatchObject([{ uid, takeover: false }]);
  });

  test('mail does not shorten a lease, and a release that has not seen it is due at once', async () => {
    const store = await connect(await newDb());
    const { uid, commit } = await running(store);
    await store.deliver(uid, message('unseen'));
    expect(await claim(store)).toEqual([]);
    expect(await commit([], rest('waiting', 1))).toMatchObject({ delivered: 2 });
    expect(await claim(store)).toMatchObject([{ uid }]);
  });

  test('a send that races with a release never loses its wake-up', async () => {
    const db = await newDb();
    const [store, sender] = [await connect(db), await connect(db)];
    for (let round = 0; round < 20; round++) {
      const { uid, commit } = await running(store);
      const moves = [() => commit([], rest('completed')), () => sender.deliver(uid, message('m'))];
      await Promise.all((round % 2 ? moves : moves.toReversed()).map((move) => move()));
      expect(await claim(store)).toMatchObject([{ uid }]);
    }
  });

  test('of many answers to one request, one is delivered', async () => {
    const db = await newDb();
    const stores = [await connect(db), await connect(db)];
    const { uid, commit } = await running(stores[0]);
    await commit(['opened'], { opened: [approval('r1'), approval('r2')], ...rest('waiting') });
    const results = await Promise.all([0, 1, 2, 3].map((n) => stores[n % 2].deliver(uid, answer(`a${n}`, 'r1'))));
    expect(results.toSorted()).toEqual(['answered', 'answered', 'answered', 'delivered']);
    expect(await mailOf(stores[0], uid)).toEqual(['start', `a${results.indexOf('delivered')}`]);
    expect(await stores[0].deliver(uid, answer('b', 'r2'))).toBe('delivered');
  });

  test("a request that is closed, unknown or another session's takes no answer", async () => {
    const store = await connect(await newDb());
    const [asker, stranger] = [await running(store), await running(store)];
    await asker.commit([], { opened: [approval('r1'), approval('r2')] });
    await asker.commit([], { closed: ['r1'] });
    expect(await store.deliver(asker.uid, answer('a', 'r1'))).toBe('answered');
    expect(await store.deliver(asker.uid, answer('a', 'r9'))).toBe('answered');
    expect(await store.deliver(stranger.uid, answer('a', 'r2'))).toBe('answered');
    expect(await store.deliver(asker.uid, answer('a', 'r2'))).toBe('delivered');
  });
});
