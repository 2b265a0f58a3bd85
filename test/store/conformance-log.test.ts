import { expect, test, vi } from 'vitest';
import type { Hint } from '../../src/kernel/store.js';
import { onEachStore } from '../support/stores.js';
import {
  claim,
  connect,
  HOUR_MS,
  lease,
  mailOf,
  message,
  newSession,
  rest,
  running,
  start,
  textsOf,
} from './fixtures.js';

onEachStore('sessions', (newDb) => {
  test('a session is found as it was made, in its own tenant only', async () => {
    const store = await connect(await newDb());
    const session = await start(store, { id: 'Aa', settings: { inherited: { a: 1 }, own: { b: [null] } } });
    const row = await store.find('t', 'Aa');
    expect(row).toMatchObject({ ...session, seq: 0, status: 'running', wakeAt: null });
    expect(Math.abs(Number(row?.createdAt) - Date.now())).toBeLessThan(HOUR_MS);
    expect(await store.find('other', 'Aa')).toBeUndefined();
    expect(await store.find('t', 'aa')).toBeUndefined();
  });

  test('of many who create one id at once, one wins, and only its mail is kept', async () => {
    const db = await newDb();
    const stores = [await connect(db), await connect(db)];
    const rivals = Array.from({ length: 8 }, () => newSession({ id: 'same' }));
    const won = await Promise.all(rivals.map((rival, n) => stores[n % 2].create(rival, [message('start')])));
    expect(won.filter(Boolean)).toHaveLength(1);
    for (const [n, { uid }] of rivals.entries()) expect(await mailOf(stores[0], uid)).toEqual(won[n] ? ['start'] : []);
    expect(await stores[0].create(newSession({ id: 'same', tenant: 'other' }), [])).toBe(true);
  });

  test('a creation repeated after a lost acknowledgement changes nothing', async () => {
    const store = await connect(await newDb());
    const session = await start(store);
    expect(await store.create(session, [message('start')])).toBe(true);
    expect(await store.pulse([session.uid, 'unknown'])).toEqual([
      { uid: session.uid, epoch: 0, seq: 0, delivered: 1, status: 'running' },
    ]);
    expect(await store.pulse([])).toEqual([]);
  });

  test('closing waits for pending writes, and a closed store says so', async () => {
    const db = await newDb();
    const store = await connect(db);
    const session = newSession();
    const created = store.create(session, []);
    await store.close();
    expect(await created).toBe(true);
    await expect(store.find('t', session.id)).rejects.toMatchObject({ code: 'closed' });
    expect(await (await connect(db)).find('t', session.id)).toMatchObject(session);
  });
});

onEachStore('commits', (newDb) => {
  test('one commit appends, consumes, sends, makes a child and releases', async () => {
    const store = await connect(await newDb());
    const { session, next } = await running(store);
    const child = newSession({ root: session.uid, parent: session.uid, depth: 1 });
    const summary = { usage: { steps: 1, inputTokens: 2, outputTokens: 3, usd: 0.5 }, output: 'out' };
    const wakeAt = Date.now() + HOUR_MS;
    const commit = next(['a', 'b'], {
      summary,
      consume: (await store.inbox(session.uid)).items,
      sends: [{ to: child.uid, create: child, mail: message('go') }],
      ...rest('waiting', 1, wakeAt),
    });
    expect(await store.commit(commit)).toEqual({ delivered: 1, refused: [] });
    expect(await store.read(session, 0, 10)).toEqual(commit.events);
    expect(await store.find('t', session.id)).toMatchObject({ seq: 2, head: 'h2', status: 'waiting', wakeAt, summary });
    expect(await mailOf(store, session.uid)).toEqual([]);
    expect(await mailOf(store, child.uid)).toEqual(['go']);
    expect((await claim(store)).map((each) => each.session)).toMatchObject([child]);
  });

  test('a log is read in pages', async () => {
    const store = await connect(await newDb());
    const { session, commit } = await running(store);
    const texts = Array.from({ length: 12_000 }, (_, n) => `e${n}`);
    await commit(texts);
    expect(await textsOf(store, session, 9, 3)).toEqual(['e9', 'e10', 'e11']);
    expect(await textsOf(store, session, 11_999)).toEqual(['e11999']);
    expect(await textsOf(store, session, 12_000)).toEqual([]);
  });

  test('a worker whose lease was taken writes nothing at all', async () => {
    const store = await connect(await newDb());
    const session = await start(store);
    const neighbour = await start(store);
    const old = await lease(store, session, { leaseMs: 0 });
    const heir = await lease(store, session);
    const consume = (await store.inbox(session.uid)).items;
    const sends = [{ to: neighbour.uid, mail: message('stale') }];
    expect(await old.commit(['stale'], { consume, sends, ...rest('completed') })).toBe('fenced');
    expect(await store.renew([old], HOUR_MS)).toEqual([]);
    expect(await mailOf(store, session.uid)).toEqual(['start']);
    expect(await mailOf(store, neighbour.uid)).toEqual(['start']);
    await heir.commit(['fresh']);
    expect(await textsOf(store, session)).toEqual(['fresh']);
  });

  test.for([{ after: 1 }, { number: 2 }, { epoch: 2 }, { uid: 'unknown' }])(
    'a first commit with %o is fenced',
    async (wrong) => {
      const store = await connect(await newDb());
      const { session, commit } = await running(store);
      expect(await commit(['a'], wrong)).toBe('fenced');
      expect(await textsOf(store, session)).toEqual([]);
    },
  );

  test('a released lease cannot commit or renew', async () => {
    const store = await connect(await newDb());
    const held = await running(store);
    await held.commit(['a'], rest('completed'));
    expect(await held.commit(['b'])).toBe('fenced');
    expect(await store.renew([held], HOUR_MS)).toEqual([]);
  });

  test('a commit repeated after a lost acknowledgement is applied once, even at the same moment', async () => {
    const db = await newDb();
    const [store, other] = [await connect(db), await connect(db)];
    const { session, next } = await running(store);
    const neighbour = await start(store);
    const consume = (await store.inbox(session.uid)).items;
    const commit = next(['a'], { consume, sends: [{ to: neighbour.uid, mail: message('hi') }], ...rest('completed') });
    const receipts = await Promise.all([store.commit(commit), store.commit(commit), other.commit(commit)]);
    receipts.push(await store.commit(commit));
    expect(receipts).toEqual(Array(4).fill({ delivered: 1, refused: [] }));
    expect(await textsOf(store, session)).toEqual(['a']);
    expect(await mailOf(store, neighbour.uid)).toEqual(['start', 'hi']);
    // Had the message been consumed twice, the count of unread ones would be too low.
    expect(await store.deliver(session.uid, message('1'), { maxUnread: 1 })).toBe('delivered');
    expect(await store.deliver(session.uid, message('2'), { maxUnread: 1 })).toBe('full');
  });

  test('commits of one tick share a transaction, and one that is fenced fails alone', async () => {
    const store = await connect(await newDb());
    const held = await Promise.all(Array.from({ length: 9 }, () => running(store)));
    const transaction = vi.spyOn(store.database, 'transaction');
    const receipts = await Promise.all(held.map(({ commit }, n) => commit([`e${n}`], n === 1 ? { epoch: 9 } : {})));
    expect(receipts.map((receipt) => receipt === 'fenced')).toEqual(held.map((_, n) => n === 1));
    // The one that is refused gets a second look.
    expect(transaction.mock.calls.length).toBeLessThanOrEqual(2);
    const logs = await Promise.all(held.map(({ session }) => textsOf(store, session)));
    expect(logs).toEqual(held.map((_, n) => (n === 1 ? [] : [`e${n}`])));
  });

  test('a commit of events alone moves the row, tells of new mail, and is safe to repeat', async () => {
    const db = await newDb();
    const [store, other] = [await connect(db), await connect(db)];
    const { session, next } = await running(store);
    await store.deliver(session.uid, message('more'));
    const summary = { usage: { steps: 1, inputTokens: 2, outputTokens: 3, usd: 0.5 } };
    const commit = next(['a', 'b'], { summary });
    const receipts = await Promise.all([store.commit(commit), store.commit(commit), other.commit(commit)]);
    receipts.push(await store.commit(commit), await store.commit(next([], { summary })));
    expect(receipts).toEqual(Array(5).fill({ delivered: 2, refused: [] }));
    expect(await store.read(session, 0, 10)).toEqual(commit.events);
    expect(await store.find('t', session.id)).toMatchObject({ seq: 2, head: 'h2', summary });
  });

  test('a long page reads the same parsed as in rows, whatever its events hold', async () => {
    const store = await connect(await newDb());
    const { session, next } = await running(store);
    const texts = Array.from({ length: 300 }, (_, n) => (n % 100 === 7 ? '😀'.repeat(9000) : `"é\\\0${n}`));
    const commit = next(texts);
    commit.events[3].type = 'a "type"\\';
    await store.commit(commit);
    const fork = await running(store, { lineage: [{ uid: session.uid, seq: 250 }] });
    await fork.commit(['own']);
    const rows = await store.read(fork.session, 2, 1000);
    const { events } = await store.readParsed(fork.session, 2, 1000);
    expect(events.map(({ data }) => data)).toEqual([...texts.slice(2, 250), 'own']);
    expect(events).toEqual(rows.map(({ seq, type, time, data }) => ({ seq, type, time, data: JSON.parse(data) })));
  });

  test('a commit that the database itself rejects fails alone, and leaves nothing behind', async () => {
    const store = await connect(await newDb());
    const [a, b, c] = [await running(store), await running(store), await running(store)];
    const broken = b.next(['b'], { sends: [{ to: a.uid, mail: message('never') }] });
    broken.events.push(...broken.events);
    const results = await Promise.allSettled([a.commit(['a']), store.commit(broken), c.commit(['c'])]);
    expect(results).toMatchObject([
      { status: 'fulfilled' },
      { reason: { code: 'store_failed' } },
      { status: 'fulfilled' },
    ]);
    expect(await Promise.all([a, b, c].map(({ session }) => textsOf(store, session)))).toEqual([['a'], [], ['c']]);
    expect(await mailOf(store, a.uid)).toEqual(['start']);
  });

  test('sessions that send to each other from two connections do not deadlock', async () => {
    const db = await newDb();
    const stores = [await connect(db), await connect(db)];
    const pair = [await running(stores[0]), await running(stores[1])];
    const chat = async (side: number) => {
      for (let n = 0; n < 15; n++)
        await pair[side].commit(['x'], { sends: [{ to: pair[1 - side].uid, mail: message(`m${n}`) }] });
    };
    await Promise.all([chat(0), chat(1)]);
    expect(await stores[0].pulse(pair.map(({ uid }) => uid))).toMatchObject(Array(2).fill({ seq: 15, delivered: 16 }));
  });

  test.for(['a\0b', 'lone \ud800 and \udfff', '😀 \\u0000 "?" $1 NOW_MS in (?) {a,b}'])(
    'the text %j comes back whole',
    async (text) => {
      const store = await connect(await newDb());
      const { session, commit, uid } = await running(store, { settings: { inherited: { text }, own: {} } });
      const snapshot = { seq: 1, version: 'v', data: JSON.stringify(text) };
      await commit([text], { snapshot, summary: { ...session.summary, output: text } });
      await store.deliver(uid, { id: 'm', body: { kind: 'message', input: text } });
      expect(await textsOf(store, session)).toEqual([text]);
      expect(await store.snapshot(session)).toEqual(snapshot);
      expect((await store.inbox(uid)).items[1].body).toEqual({ kind: 'message', input: text });
      expect(await store.find('t', session.id)).toMatchObject({
        summary: { output: text },
        settings: session.settings,
      });
    },
  );

  test('a connection hears of its own commits until it stops listening', async () => {
    const store = await connect(await newDb());
    const { uid, commit } = await running(store);
    const hints: Hint[] = [];
    const stop = store.onHint((hint) => hints.push(hint));
    await store.deliver(uid, message('m'));
    await commit(['a'], rest('completed'));
    expect(hints).toContainEqual({ grown: [], rested: [], mailed: [uid], due: false });
    expect(hints).toContainEqual({ grown: [uid], rested: [uid], mailed: [], due: true });
    stop();
    hints.length = 0;
    await start(store);
    expect(hints).toEqual([]);
  });

  test("a connection hears that another's session has come due", async () => {
    const db = await newDb();
    const [writer, listener] = [await connect(db), await connect(db)];
    let heard = 0;
    listener.onHint(({ due }) => (heard += Number(due)));
    // Listening takes a moment to begin, and may begin with a hint of its own.
    while (heard < 3) await start(writer);
    expect(await claim(listener)).not.toEqual([]);
  });
});

onEachStore('forks', (newDb) => {
  async function family() {
    const store = await connect(await newDb());
    const parent = await running(store);
    await parent.commit(['p1', 'p2', 'p3'], { snapshot: { seq: 2, version: 'v', data: 'parent' } });
    const fork = await running(store, { lineage: [{ uid: parent.uid, seq: 2 }], head: 'h2' });
    await fork.commit(['f3', 'f4']);
    return { store, parent, fork };
  }

  test("a fork reads its ancestors' events up to its point, then its own", async () => {
    const { store, parent, fork } = await family();
    const grandchild = await running(store, { lineage: [...fork.session.lineage, { uid: fork.uid, seq: 3 }] });
    await grandchild.commit(['g4']);
    await parent.commit(['p4']);
    expect(await textsOf(store, parent.session)).toEqual(['p1', 'p2', 'p3', 'p4']);
    expect(await textsOf(store, fork.session)).toEqual(['p1', 'p2', 'f3', 'f4']);
    const all = ['p1', 'p2', 'f3', 'g4'];
    for (const after of [0, 1, 2, 3, 4])
      for (const limit of [1, 2, 9])
        expect(await textsOf(store, grandchild.session, after, limit)).toEqual(all.slice(after, after + limit));
  });

  test("a fork uses its parent's snapshot only while that lies on its history", async () => {
    const { store, parent, fork } = await family();
    expect(await store.snapshot(fork.session)).toEqual({ seq: 2, version: 'v', data: 'parent' });
    await parent.commit([], { snapshot: { seq: 3, version: 'w', data: 'later' } });
    expect(await store.snapshot(fork.session)).toBeUndefined();
    await fork.commit([], { snapshot: { seq: 4, version: 'v', data: 'own' } });
    expect(await store.snapshot(fork.session)).toMatchObject({ data: 'own' });
    expect(await store.snapshot(parent.session)).toEqual({ seq: 3, version: 'w', data: 'later' });
    expect(await store.database.all('select uid from perdure.snapshots')).toHaveLength(2);
  });

  test('a fork of a session that is gone is refused, and is not stored', async () => {
    const store = await connect(await newDb());
    const orphan = newSession({ lineage: [{ uid: 'gone', seq: 1 }] });
    await expect(store.create(orphan, [message('start')])).rejects.toMatchObject({ code: 'not_found' });
    expect(await store.find('t', orphan.id)).toBeUndefined();
  });
});
